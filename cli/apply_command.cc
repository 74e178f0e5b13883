#include <algorithm>
#include <filesystem>
#include <set>

#include "cli/client_commands.h"
#include "cli/documents.h"
#include "cli/output.h"
#include "cli/retry.h"
#include "common/base/json.h"

namespace tamp::cli {
namespace {

// Hidden entries are passed over: Kubernetes keeps a second copy of a mounted folder's files in them.
Result<std::set<std::string>> JsonFilesAt(const std::string& path) {
  std::error_code error;
  if (!std::filesystem::is_directory(path, error)) return std::set{path};
  std::set<std::string> files;
  for (const auto& entry : std::filesystem::directory_iterator(path, error)) {
    const std::string name = ToLower(entry.path().filename().string());
    if (name.ends_with(".json") && !name.starts_with('.')) files.insert(entry.path());
  }
  if (error) return IoError("cannot list {}: {}", Quoted(path), error.message());
  if (files.empty()) return Invalid("{} holds no .json file", Quoted(path));
  return files;
}

// Schemas sort first, since a config may name a column that its schema adds.
using Documents = std::map<std::pair<bool, std::string>, Document>;

Result<Documents> ReadDocuments(const std::vector<std::string>& paths) {
  Documents documents;
  for (const std::string& path : paths) {
    TAMP_ASSIGN(const std::set<std::string> files, JsonFilesAt(path));
    for (const std::string& file : files) {
      TAMP_ASSIGN(const Document document, ReadDocument(file, nullptr));
      const Document& kept = documents.try_emplace({document.is_table, document.name}, document).first->second;
      // The two types of a table may each bring the schema that they share.
      if (kept.text != document.text)
        return Invalid("{} and {} both define {}", kept.label, document.label, Quoted(kept.name));
    }
  }
  return documents;
}

// Safe to repeat. True if it created a table.
Result<bool> ApplyDocument(const ApiClient& api, const Document& document, bool force) {
  if (!document.is_table) {
    TAMP_TRY(Accepted(document, api.Post("/schemas", document.text)));
    return false;
  }
  TAMP_ASSIGN(const std::vector<std::string> tables, api.ListTables());
  const bool is_new = std::ranges::count(tables, document.name) == 0;
  TAMP_TRY(is_new ? Accepted(document, api.Post("/tables", document.text)) : UpdateConfig(api, document, force));
  return is_new;
}

Status ApplyAll(const ApiClient& api, const Arguments& arguments) {
  TAMP_ASSIGN(const Documents documents, ReadDocuments(arguments.operands));
  TAMP_ASSIGN(const auto deadline, ReadDeadline(arguments));
  const Patience patience{.retries = arguments.Find("timeout") ? INT64_MAX : 0};
  const auto keep_trying = [&](const Status& error) {
    if (std::chrono::steady_clock::now() >= deadline) return false;
    Warn(error.message() + "; trying again");
    return true;
  };
  Json applied{{"schemas", Json::array()}, {"created", Json::array()}, {"applied", Json::array()}};
  for (const auto& entry : documents) {
    const Document& document = entry.second;
    const auto apply = [&] { return ApplyDocument(api, document, arguments.Switch("force")); };
    TAMP_ASSIGN(const bool created, WithRetries(patience, apply, keep_trying));
    applied[!document.is_table ? "schemas" : created ? "created" : "applied"].push_back(document.name);
    // At once, so that what was done is known if a later file is refused.
    if (!arguments.Switch("json")) {
      Print(fmt::format("{} {} {}.\n", created ? "Created" : "Applied", document.is_table ? "table" : "schema",
                        Printable(document.name)));
    }
  }
  Show(arguments, applied, "");
  return {};
}

}  // namespace

void AddApplyCommand(std::vector<Command>& commands) {
  commands.push_back(ClientCommand(
      {.name = "table apply",
       .summary =
           "Create or update the schemas and tables in these files and folders. It deletes none, and can be repeated",
       .operands = "PATH...",
       .min_operands = 1,
       .max_operands = kAnyNumber,
       .flags = {{"force", "", "Accept a retention that expires over a tenth of the rows at once"},
                 {"timeout", "PERIOD", "Keep trying for this long while no controller leads"}}},
      ApplyAll));
}

}  // namespace tamp::cli
