#include "common/sources/rules.h"

#include <algorithm>

namespace tamp::sources {
namespace {

using LocalPath = std::filesystem::path;

// It goes by the name alone, so it holds for any deep store, and under any other name for its bucket or mount.
Status CheckNotPrivate(std::string path) {
  std::ranges::replace(path, '\\', '/');
  for (const std::string& part : Split(path, '/')) {
    if (EqualsIgnoreCase(Trim(part), "_tamp"))
      return Invalid("files under _tamp/ are a deep store's own, and cannot be loaded");
  }
  return {};
}

bool LiesUnderAny(const LocalPath& path, const std::vector<std::string>& folders) {
  return std::ranges::any_of(folders, [&](const LocalPath& folder) {
    return std::mismatch(folder.begin(), folder.end(), path.begin(), path.end()).first == folder.end();
  });
}

// Of file:/path, file:///path or file://localhost/path.
Result<std::string> PathOfFileUri(std::string_view uri) {
  std::string_view rest = uri.substr(uri.find(':') + 1);
  if (rest.starts_with("//")) rest.remove_prefix(rest.starts_with("//localhost/") ? sizeof "//localhost" - 1 : 2);
  std::optional<std::string> path = PercentDecode(rest);
  if (!path || !path->starts_with('/') || path->find('\0') != std::string::npos) {
    return Invalid("a local file is file:///ABSOLUTE/PATH, with no host, and with %25 for a percent sign");
  }
  return std::move(*path);
}

// The server signs with its own credentials, so a caller has no say in where requests go.
Result<s3::Settings> SettingsForCaller(s3::Settings settings, const StringMap& asked) {
  for (const auto& [key, value] : asked) {
    if (key == "input.fs.className" || value.empty()) continue;
    if (key == "input.fs.prop.region") {
      // On AWS it becomes part of the host's name.
      if (!s3::CheckRegion(value).ok() || value.find('.') != std::string::npos)
        return Invalid("{} is not a region", key);
      settings.region = value;
    } else if (key == "input.fs.prop.endpoint") {
      const Result<std::string> endpoint = s3::CheckEndpoint(value);
      if (!endpoint.ok() || *endpoint != settings.endpoint)
        return Invalid("{} must be absent, or the controller's own --s3-endpoint", key);
    } else {
      return Invalid("{} is not supported: S3 is read with the controller's own credentials and settings", Quoted(key));
    }
  }
  return settings;
}

}  // namespace

Result<LocalPath> AdmitLocal(const Rules& rules, std::string_view uri) {
  if (rules.roots.empty()) {
    return Invalid(
        "local files are refused: start the controller with --ingest-roots, naming the folders that it may read");
  }
  TAMP_ASSIGN(const std::string given, uri.starts_with('/') ? std::string(uri) : PathOfFileUri(uri));
  std::error_code error;
  LocalPath path = std::filesystem::weakly_canonical(given, error);
  // One message, so that it tells nothing of what exists outside.
  if (error || given.find('\0') != std::string::npos || !LiesUnderAny(path, rules.roots)) {
    return Invalid("{} does not lead to a file under the controller's --ingest-roots", Quoted(given));
  }
  TAMP_TRY(CheckNotPrivate(given));
  TAMP_TRY(CheckNotPrivate(path));
  if (IsClosed(rules, path)) return Invalid("{} is the server's own, and cannot be loaded", Quoted(given));
  return path;
}

bool IsClosed(const Rules& rules, const LocalPath& path) { return LiesUnderAny(path, rules.closed); }

Result<S3Source> AdmitS3(const Rules& rules, std::string_view uri, const StringMap& asked) {
  S3Source source;
  TAMP_ASSIGN(source.address, s3::ParseUri(uri));
  TAMP_TRY(CheckNotPrivate(std::string(uri)));
  TAMP_TRY(rules.s3);
  TAMP_ASSIGN(source.settings, SettingsForCaller(*rules.s3, asked));
  return source;
}

}  // namespace tamp::sources
