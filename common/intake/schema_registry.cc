#include "common/intake/schema_registry.h"

#include <arrow/util/base64.h>

#include "common/base/json.h"

namespace tamp::intake {
namespace {

constexpr size_t kMostReferences = 100;
constexpr int64_t kMostSchemaBytes = int64_t{4} << 20;

std::string TextIn(const Json& object, const char* key) {
  const auto found = object.find(key);
  return found == object.end() ? "" : ScalarText(*found).value_or("");
}

// The HTTP client's advice is for the command line.
std::string WithOwnAdvice(std::string message) {
  constexpr std::string_view kFlag = "--tls-ca";
  const size_t at = message.find(kFlag);
  return at == std::string::npos ? message
                                 : message.replace(at, kFlag.size(), "schema.registry.ssl.truststore.location");
}

}  // namespace

Result<avro::WriterSchema> SchemaRegistry::Fetch(int32_t id) {
  Gathered gathered;
  TAMP_TRY(Gather(fmt::format("/schemas/ids/{}", id), gathered));
  const std::span<const std::string> texts = gathered.texts;
  return avro::ParseWriterSchema(texts.back(), settings_.logical_types, texts.first(texts.size() - 1));
}

Status SchemaRegistry::Gather(const std::string& path, Gathered& gathered) {
  if (!gathered.paths.insert(path).second) return {};
  if (gathered.paths.size() > kMostReferences + 1) return Invalid("there are over {} references", kMostReferences);
  TAMP_ASSIGN(const Json reply, Get(path));
  if (const std::string type = TextIn(reply, "schemaType"); !type.empty() && type != "AVRO") {
    return Invalid("its type is {}, and not AVRO", Quoted(type));
  }
  std::string text = TextIn(reply, "schema");
  gathered.bytes += text.size();
  if (gathered.bytes > kMostSchemaBytes) return Invalid("it is longer than {}", FormatSize(kMostSchemaBytes));
  for (const Json& reference : reply.value("references", Json())) {
    const std::string subject = TextIn(reference, "subject");
    const std::string version = TextIn(reference, "version");
    // Old records still need a version that has since been soft-deleted.
    const std::string next =
        fmt::format("/subjects/{}/versions/{}?deleted=true", PercentEncode(subject), PercentEncode(version));
    TAMP_TRY(
        Gather(next, gathered).In(fmt::format("its reference to {}, version {}", Quoted(subject), Quoted(version))));
  }
  gathered.texts.push_back(std::move(text));
  return {};
}

// One server may lag behind the others, so its "not found" counts only once they have all been asked.
Result<Json> SchemaRegistry::Get(const std::string& path) {
  Status missing;
  std::vector<std::string> failures;
  for (size_t tried = 0; tried < settings_.servers.size(); ++tried) {
    const size_t server = (first_server_ + tried) % settings_.servers.size();
    Result<Json> reply = GetFrom(settings_.servers[server], path);
    if (reply.ok()) {
      first_server_ = server;
      return reply;
    }
    if (link_.abandon && link_.abandon()) return Unavailable("the read was stopped");
    if (reply.status().code() == Code::kNotFound) missing = reply.status();
    failures.push_back(reply.status().message());
  }
  return missing.ok() ? Unavailable("{}", Join(failures, "; ")) : missing;
}

// No reply is quoted, since it might repeat the login.
Result<Json> SchemaRegistry::GetFrom(const RegistryServer& server, const std::string& path) const {
  http::Call call{.url = server.url + path,
                  .headers = {{"Accept", "application/vnd.schemaregistry.v1+json, application/json"}},
                  .timeout = link_.timeout,
                  .abandon = link_.abandon,
                  .authorities = settings_.authorities};
  if (!server.login.empty()) call.headers["Authorization"] = "Basic " + arrow::util::base64_encode(server.login);
  const Result<http::Response> response = link_.send(call);
  if (!response.ok()) return Unavailable("{}", WithOwnAdvice(response.status().message()));
  const int status = response->status;
  if (status == 401 || status == 403) {
    return Unavailable("{} {} (status {})", server.url,
                       server.login.empty() ? "asks for credentials" : "refused the credentials", status);
  }
  if (status != 200 && status != 404) return Unavailable("{} replied with status {}", server.url, status);
  Result<Json> body = ParseJsonObject(response->body);
  if (body.ok() && status == 200 && !TextIn(*body, "schema").empty()) return body;
  // A proxy or a wrong path gives 404 too, but not a code such as 40403. That must not condemn every record.
  if (body.ok() && status == 404 && ParseInteger(TextIn(*body, "error_code")).value_or(0) / 100 == 404) {
    return NotFound("the registry at {} does not have it", server.url);
  }
  return Unavailable("{} replied with status {}, but not as a schema registry does", server.url, status);
}

}  // namespace tamp::intake
