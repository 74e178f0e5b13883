#include "controller/secrets.h"

#include <algorithm>
#include <array>

#include "common/base/json.h"

namespace tamp::controller {
namespace {

bool IsBareVariable(std::string_view text) {
  return text.starts_with("${") && text.find_first_of(":}") == text.size() - 1 && text.ends_with('}');
}

// Confluent's client takes a login in the URL.
bool NamesRegistryUrl(std::string_view key) {
  return key.ends_with("registry.rest.url") || key.ends_with("registry.url");
}

// What tells one stream or source from another.
Json IdentityOf(const Json& item) {
  Json identity;
  for (const auto& [key, value] : item.items()) {
    for (const char* ending : {"topic.name", "broker.list", "bootstrap.servers", "inputDirURI"}) {
      if (key.ends_with(ending)) identity[key] = value;
    }
  }
  return identity;
}

// The one stored item that this is a copy or an edit of, or else null. Going by position would hand one server's
// password to another as soon as an item is removed.
Json Counterpart(const Json& item, const Json& stored) {
  std::vector<Json> copies;
  std::vector<Json> edits;
  for (const Json& candidate : stored) {
    if (Masked(candidate) == item) copies.push_back(candidate);
    if (IdentityOf(candidate) == IdentityOf(item)) edits.push_back(candidate);
  }
  if (copies.size() == 1) return copies.front();
  return edits.size() == 1 ? edits.front() : Json();
}

}  // namespace

bool NamesSecret(std::string_view key) {
  constexpr std::array<std::string_view, 16> kEndings{
      "password",    "passwd",      "passphrase", "secret", "secretkey",    "accesskey", "apikey", "privatekey",
      "credentials", "keystorekey", "jaasconfig", "keypem", "bearerconfig", "userinfo",  "token",  "authorization"};
  std::string letters = ToLower(key);
  std::erase_if(letters, [](char c) { return c == '.' || c == '_' || c == '-'; });
  return std::ranges::any_of(kEndings, [&](std::string_view ending) { return letters.ends_with(ending); });
}

Json MaskedValue(std::string_view key, Json value) {
  // Their keys are the names of columns.
  for (const char* by_column : {"partialUpsertStrategies", "columnPartitionMap"}) {
    if (key.find(by_column) != std::string_view::npos) return value;
  }
  if (NamesRegistryUrl(key) && DumpJson(value).find('@') != std::string::npos) return kSecretMask;
  if (!NamesSecret(key)) return Masked(std::move(value));
  const std::string text = value.is_string() ? value.get<std::string>() : "other";
  const bool tells_nothing = value.is_null() || value.is_boolean() || text.empty() || IsBareVariable(text);
  return tells_nothing ? std::move(value) : Json(kSecretMask);
}

Json Masked(Json config) {
  if (!config.is_structured()) return config;
  for (const auto& [key, value] : config.items()) value = MaskedValue(key, std::move(value));
  return config;
}

Status Unmask(Json& config, const Json& stored) {
  for (const auto& [key, value] : config.items()) {
    Json before;
    if (config.is_array() && stored.is_array()) before = Counterpart(value, stored);
    if (config.is_object() && stored.is_object()) before = stored.value(key, Json());
    if (value.is_structured()) TAMP_TRY(Unmask(value, before));
    if (value != kSecretMask || !(NamesSecret(key) || NamesRegistryUrl(key))) continue;
    if (before.is_null())
      return Invalid("{} is masked, and no value is stored for it: give the secret itself", Quoted(key));
    value = std::move(before);
  }
  return {};
}

}  // namespace tamp::controller
