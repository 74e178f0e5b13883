#include "common/intake/avro_settings.h"

#include <algorithm>

#include "common/http/tls.h"
#include "common/http/web_url.h"

namespace tamp::intake {
namespace {

struct Property {
  std::string key;  // Whole, for messages.
  std::string value;
};

// Confluent's client takes its settings with or without `schema.registry.`.
Property PropertyOf(const AvroValues& values, const std::string& name) {
  const std::string longer = "schema.registry." + name;
  const std::string& spelling = values.registry_properties.contains(longer) ? longer : name;
  return {"stream.kafka.decoder.prop." + spelling, Lookup(values.registry_properties, spelling).value_or("")};
}

Status ReadInlineSchema(const AvroValues& values, AvroSettings& settings) {
  const std::string key = PropertyOf(values, "schema").key;
  TAMP_ASSIGN(avro::WriterSchema schema, avro::ParseWriterSchema(values.schema, settings.logical_types).In(key));
  const auto is_record = [](const avro::Type* type) { return type->base == avro::Type::Base::kRecord; };
  const bool is_union = schema.root->base == avro::Type::Base::kUnion;
  if (is_union ? std::ranges::none_of(schema.root->parts, is_record) : !is_record(schema.root)) {
    return Invalid("{}: it is not a record, so it has no columns", key);
  }
  settings.schema = std::make_shared<const avro::WriterSchema>(std::move(schema));

  const Property leading = PropertyOf(values, "leading.bytes.to.strip");
  const int64_t count = leading.value.empty() ? 0 : ParseInteger(leading.value).value_or(-1);
  if (count < 0) return Invalid("{}: {} is not a number of bytes", leading.key, Quoted(leading.value));
  settings.leading_bytes = static_cast<size_t>(count);
  return {};
}

Result<RegistryServer> ParseRegistryServer(std::string url) {
  RegistryServer server;
  // Up to the last @, so that no part of a password that was not escaped passes for a host.
  if (const size_t scheme = url.find("://"), at = url.rfind('@'); at != std::string::npos && scheme < at) {
    const std::string login = url.substr(scheme + 3, at - scheme - 3);
    server.login = PercentDecode(login).value_or(login);
    url.erase(scheme + 3, login.size() + 1);
  }
  TAMP_ASSIGN(const http::WebUrl parts, http::ParseWebUrl(url));
  if (parts.target.find('?') != std::string::npos) return Invalid("it has a query");
  server.url = fmt::format("{}://{}{}", parts.tls ? "https" : "http", parts.authority, parts.target);
  while (server.url.ends_with('/')) server.url.pop_back();
  return server;
}

// Empty where the logins are those in the URLs.
Result<std::string> ReadRegistryLogin(const AvroValues& values) {
  const Property source = PropertyOf(values, "basic.auth.credentials.source");
  const Property login = PropertyOf(values, "basic.auth.user.info");
  if (EqualsIgnoreCase(source.value, "URL") || (source.value.empty() && login.value.empty())) return std::string();
  if (!source.value.empty() && !EqualsIgnoreCase(source.value, "USER_INFO")) {
    return Invalid("{}: {} is not supported, only USER_INFO and URL", source.key, Quoted(source.value));
  }
  if (login.value.find(':') == std::string::npos) return Invalid("{}: it must be user:password", login.key);
  return login.value;
}

Status ReadRegistry(const AvroValues& values, AvroSettings& settings) {
  for (const char* name : {"bearer.auth.credentials.source", "bearer.auth.token", "ssl.keystore.location",
                           "ssl.keystore.key", "ssl.truststore.certificates", "proxy.host"}) {
    if (const Property set = PropertyOf(values, name); !set.value.empty())
      return Invalid("{} is not supported", set.key);
  }
  TAMP_ASSIGN(const std::string login, ReadRegistryLogin(values));
  for (const std::string& url : values.registry_urls) {
    const std::string place =
        fmt::format("{}: URL {}", PropertyOf(values, "schema.registry.rest.url").key, settings.servers.size() + 1);
    TAMP_ASSIGN(RegistryServer server, ParseRegistryServer(url).In(place));
    if (!login.empty()) server.login = login;
    settings.servers.push_back(std::move(server));
  }
  settings.authorities = PropertyOf(values, "ssl.truststore.location").value;
  return {};
}

}  // namespace

Result<AvroSettings> ReadAvroSettings(const AvroValues& values) {
  const Property extractor = PropertyOf(values, "recordExtractorClass");
  if (!extractor.value.empty() && !("." + extractor.value).ends_with(".AvroRecordExtractor")) {
    return Invalid("{}: {} is not supported, only AvroRecordExtractor", extractor.key, Quoted(extractor.value));
  }
  const Property logical = PropertyOf(values, "enableLogicalTypes");
  const std::optional<bool> enabled = logical.value.empty() ? true : ParseBoolean(logical.value);
  if (!enabled) return Invalid("{}: {} is not true or false", logical.key, Quoted(logical.value));
  AvroSettings settings{.logical_types = *enabled};
  TAMP_TRY(values.registry_urls.empty() ? ReadInlineSchema(values, settings) : ReadRegistry(values, settings));
  return settings;
}

Status CheckAvroSettings(const AvroValues& values) {
  TAMP_ASSIGN(const AvroSettings settings, ReadAvroSettings(values));
  const Status readable = settings.authorities.empty() ? Status() : http::CheckAuthorities(settings.authorities);
  if (readable.ok()) return {};
  return Invalid("{}: {}. Convert JKS or PKCS12 with: keytool -list -rfc -keystore STORE > ca.pem",
                 PropertyOf(values, "ssl.truststore.location").key, readable.message());
}

}  // namespace tamp::intake
