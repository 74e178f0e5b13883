#include "controller/secrets.h"

#include <algorithm>
#include <array>

#include "common/base/json.h"

namespace tamp::controller {
namespace {

bool IsBareVariable(std::string_view text) {
  return text.starts_with("${") && text.find_first_of(":}") == text.size() - 1 && text.ends_with('}');
}

}  // namespace

bool NamesSecret(std::string_view key) {
  constexpr std::array<std::string_view, 15> kEndings{
      "password",    "passwd",      "passphrase", "secret", "secretkey",    "accesskey", "apikey", "privatekey",
      "credentials", "keystorekey", "jaasconfig", "keypem", "bearerconfig", "userinfo",  "token"};
  std::string letters = ToLower(key);
  std::erase_if(letters, [](char c) { return c == '.' || c == '_' || c == '-'; });
  return std::ranges::any_of(kEndings, [&](std::string_view ending) { return letters.ends_with(ending); });
}

Json MaskedValue(std::string_view key, Json value) {
  // Its keys are the names of columns.
  if (key.ends_with("partialUpsertStrategies") || key.find("partialUpsertStrategies.") != std::string_view::npos)
    return value;
  if (value.is_structured()) return Masked(std::move(value));
  const std::string text = value.is_boolean() ? "" : ScalarText(value).value_or("");
  return NamesSecret(key) && !text.empty() && !IsBareVariable(text) ? Json(kSecretMask) : std::move(value);
}

Json Masked(Json config) {
  if (!config.is_structured()) return config;
  for (const auto& [key, value] : config.items()) value = MaskedValue(key, std::move(value));
  return config;
}

Status Unmask(Json& config, const Json& stored) {
  size_t index = 0;
  for (const auto& [key, value] : config.items()) {
    Json before;
    if (config.is_array() && stored.is_array() && index < stored.size()) before = stored[index];
    if (config.is_object() && stored.is_object()) before = stored.value(key, Json());
    ++index;
    if (value.is_structured()) TAMP_TRY(Unmask(value, before));
    if (value != kSecretMask || !NamesSecret(key)) continue;
    if (before.is_null())
      return Invalid("{} is masked, and no value is stored for it: give the secret itself", Quoted(key));
    value = std::move(before);
  }
  return {};
}

}  // namespace tamp::controller
