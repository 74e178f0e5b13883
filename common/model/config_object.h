#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/json_fwd.h"
#include "common/base/status.h"
#include "common/base/text.h"

namespace tamp {

// One object inside a schema or table config, which has to outlive it. An error gives the whole path of its key.
// A key that is null counts as absent, and scalars are read through their text, so 2 and "2" are the same.
class ConfigObject {
 public:
  static Result<ConfigObject> Root(const Json& document, std::string_view what);

  // The path of a key, such as segmentsConfig.timeColumnName.
  std::string PathOf(std::string_view key) const;
  std::vector<std::string> Keys() const;
  bool Has(std::string_view key) const { return Find(key) != nullptr; }
  // Whether the key holds anything but empty strings, arrays and objects.
  bool HasContent(std::string_view key) const;

  // An absent object reads as an empty one, and so does an absent array.
  Result<ConfigObject> Object(std::string_view key) const;
  Result<std::vector<ConfigObject>> Objects(std::string_view key) const;
  Result<std::vector<std::string>> Texts(std::string_view key) const;
  Result<StringMap> Map(std::string_view key) const;

  Result<std::optional<std::string>> OptionalText(std::string_view key) const;
  // For these, the empty string counts as absent too.
  Result<std::string> Text(std::string_view key, std::string_view fallback = "") const;
  Result<std::string> RequiredText(std::string_view key) const;
  Result<bool> Boolean(std::string_view key, bool fallback) const;
  Result<std::optional<int32_t>> Integer(std::string_view key, int32_t min, int32_t max = INT32_MAX) const;

  // The error for a setting that Tamp cannot honour, and that would change rows if it did.
  Status Refuse(std::string_view key) const;
  Status RefuseIfSet(std::string_view key) const { return HasContent(key) ? Refuse(key) : Status(); }

 private:
  ConfigObject(const Json* object, std::string path) : object_(object), path_(std::move(path)) {}

  const Json* Find(std::string_view key) const;

  const Json* object_;  // Null when absent.
  std::string path_;
};

// The keys that the object at `pointer` may have, separated by spaces. In a pointer, * is any element of an array.
struct KnownKeys {
  std::string_view pointer;
  std::string_view keys;
};

// A JSON object, from JSON pointer to value, of the other keys of those objects.
std::string UnrecognizedKeys(const Json& document, std::span<const KnownKeys> known);

// What holds for the name of a schema, a table and a column alike.
Status CheckName(std::string_view name);
// The name of a schema or a table is also part of URLs and paths.
Status CheckResourceName(std::string_view name);

}  // namespace tamp
