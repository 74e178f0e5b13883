#include <map>

#include "cli/client_commands.h"
#include "cli/output.h"
#include "cli/reports.h"
#include "common/base/json.h"

namespace tamp::cli {
namespace {

std::string CountText(const Json& object, const char* key) {
  return NumberField(object, key) < 0 ? "not tracked" : CountField(object, key);
}

std::string FormatKeysByPartition(const Json& partitions) {
  if (partitions.size() < 2) return "";
  std::map<int64_t, std::string> by_id;
  for (const auto& partition : partitions.items()) {
    by_id[ParseInteger(partition.key()).value_or(0)] = CountText(partitions, partition.key().c_str());
  }
  Rows rows;
  for (const auto& [id, count] : by_id) rows.push_back({std::to_string(id), count});
  return "\n" + FormatTable({{"PARTITION", true}, {"KEYS", true}}, rows);
}

std::string FormatKeyCount(const std::string& table, const Json& counts) {
  Rows facts{{"Table", table}, {"Version", TextField(counts, "version")}, {"Keys", CountText(counts, "keyCount")}};
  if (!Field(counts, "future").is_null()) facts.push_back({"Keys, staged", CountText(counts, "future")});
  if (!Field(counts, "backup").is_null()) facts.push_back({"Keys, backup", CountText(counts, "backup")});
  if (const Json& audit = Field(counts, "audit"); !audit.is_null()) {
    facts.push_back(
        {"Recounted", fmt::format("{}, at version {}", TimeField(audit, "timeMs"), TextField(audit, "version"))});
    facts.push_back({"Drift found", CountField(audit, "drift")});
    facts.push_back({"Keys in several partitions", CountField(audit, "keysInSeveralPartitions")});
  }
  std::string text = FormatTable({{}, {}}, facts) + FormatKeysByPartition(Field(counts, "partitions"));
  if (NumberField(counts, "keyCount") < 0) text += "\nThe schema has no primary key, or the keys await a recount.\n";
  return text;
}

Status Recount(const ApiClient& api, const std::string& table) {
  TAMP_ASSIGN(const Json schema, api.Get("/schemas/" + PercentEncode(WithoutTypeSuffix(table))));
  if (Field(schema, "primaryKeyColumns").empty()) {
    return Invalid("{} has no keys to count: its schema has no primaryKeyColumns", table);
  }
  return RunFreshTask(api, "KeyCountTask", table);
}

Status Keys(const ApiClient& api, const Arguments& arguments) {
  TAMP_ASSIGN(const std::string table, api.ResolveTable(arguments.operands[0]));
  if (arguments.Switch("recount")) TAMP_TRY(Recount(api, table));
  TAMP_ASSIGN(const Json counts, api.Get(fmt::format("/tables/{}/keyCount", PercentEncode(table))));
  Show(arguments, counts, FormatKeyCount(table, counts));
  return {};
}

}  // namespace

void AddKeysCommand(std::vector<Command>& commands) {
  commands.push_back(OnOneTable("keys", "Show how many primary keys a table holds", Keys,
                                {{.name = "recount", .help = "First have a minion count them from the segments"}}));
}

}  // namespace tamp::cli
