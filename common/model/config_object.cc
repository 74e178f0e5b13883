#include "common/model/config_object.h"

#include <algorithm>

#include "common/base/json.h"

namespace tamp {
namespace {

constexpr size_t kMaxNameBytes = 200;

Status WrongShape(const std::string& path, std::string_view expected, const Json& found) {
  return Invalid("{} must be {}, but is a JSON {}", path, expected, found.type_name());
}

bool IsBlank(const Json& value) {
  if (value.is_array()) return std::ranges::all_of(value, IsBlank);
  if (value.is_string()) return Trim(value.get_ref<const std::string&>()).empty();
  return value.empty();
}

std::string PointerStep(std::string_view key) {
  std::string step = "/";
  for (const char c : key) {
    if (c == '~' || c == '/') {
      step += c == '~' ? "~0" : "~1";
    } else {
      step += c;
    }
  }
  return step;
}

struct Place {
  std::string pointer;
  std::string pattern;
};

void CollectUnknown(const Json& value, const Place& place, std::span<const KnownKeys> known, Json& unknown) {
  if (value.is_array()) {
    for (size_t i = 0; i < value.size(); ++i) {
      CollectUnknown(value[i], {fmt::format("{}/{}", place.pointer, i), place.pattern + "/*"}, known, unknown);
    }
    return;
  }
  const auto entry = std::ranges::find(known, place.pattern, &KnownKeys::pointer);
  if (!value.is_object() || entry == known.end()) return;
  const std::vector<std::string> keys = Split(entry->keys, ' ');
  for (const auto& [key, child] : value.items()) {
    const std::string step = PointerStep(key);
    if (std::ranges::find(keys, key) == keys.end()) {
      unknown[place.pointer + step] = child;
    } else {
      CollectUnknown(child, {place.pointer + step, place.pattern + step}, known, unknown);
    }
  }
}

bool HasControlCharacter(std::string_view text) {
  unsigned char previous = 0;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (byte < 0x20 || byte == 0x7f || (previous == 0xc2 && byte < 0xa0)) return true;
    previous = byte;
  }
  return false;
}

}  // namespace

Result<ConfigObject> ConfigObject::Root(const Json& document, std::string_view what) {
  if (!document.is_object()) return WrongShape(std::string(what), "an object", document);
  return ConfigObject(&document, "");
}

std::string ConfigObject::PathOf(std::string_view key) const {
  return (path_.empty() ? "" : path_ + ".") + Printable(Prefix(key, kMaxNameBytes));
}

const Json* ConfigObject::Find(std::string_view key) const {
  if (object_ == nullptr) return nullptr;
  const auto found = object_->find(std::string(key));
  return found == object_->end() || found->is_null() ? nullptr : &*found;
}

std::vector<std::string> ConfigObject::Keys() const {
  std::vector<std::string> keys;
  if (object_ == nullptr) return keys;
  for (const auto& [key, value] : object_->items()) {
    if (!value.is_null()) keys.push_back(key);
  }
  std::ranges::sort(keys);
  return keys;
}

bool ConfigObject::HasContent(std::string_view key) const {
  const Json* value = Find(key);
  return value != nullptr && !IsBlank(*value);
}

Result<ConfigObject> ConfigObject::Object(std::string_view key) const {
  const Json* value = Find(key);
  if (value != nullptr && !value->is_object()) return WrongShape(PathOf(key), "an object", *value);
  return ConfigObject(value, PathOf(key));
}

Result<std::vector<ConfigObject>> ConfigObject::Objects(std::string_view key) const {
  std::vector<ConfigObject> objects;
  const Json* array = Find(key);
  if (array == nullptr) return objects;
  if (!array->is_array()) return WrongShape(PathOf(key), "an array", *array);
  for (const Json& element : *array) {
    std::string path = fmt::format("{}[{}]", PathOf(key), objects.size());
    if (!element.is_object()) return WrongShape(path, "an object", element);
    objects.push_back(ConfigObject(&element, std::move(path)));
  }
  return objects;
}

Result<std::vector<std::string>> ConfigObject::Texts(std::string_view key) const {
  std::vector<std::string> texts;
  const Json* array = Find(key);
  if (array == nullptr) return texts;
  if (!array->is_array()) return WrongShape(PathOf(key), "an array", *array);
  for (const Json& element : *array) {
    std::optional<std::string> text = ScalarText(element);
    if (!text) return WrongShape(fmt::format("{}[{}]", PathOf(key), texts.size()), "a string", element);
    texts.push_back(std::move(*text));
  }
  return texts;
}

Result<StringMap> ConfigObject::Map(std::string_view key) const {
  const Json* value = Find(key);
  if (value == nullptr) return StringMap();
  return ToStringMap(*value).In(PathOf(key));
}

Result<std::optional<std::string>> ConfigObject::OptionalText(std::string_view key) const {
  const Json* value = Find(key);
  if (value == nullptr) return std::optional<std::string>();
  std::optional<std::string> text = ScalarText(*value);
  if (!text) return WrongShape(PathOf(key), "a string, a number or a boolean", *value);
  return text;
}

Result<std::string> ConfigObject::Text(std::string_view key, std::string_view fallback) const {
  TAMP_ASSIGN(const std::optional<std::string> text, OptionalText(key));
  return text && !text->empty() ? *text : std::string(fallback);
}

Result<std::string> ConfigObject::RequiredText(std::string_view key) const {
  TAMP_ASSIGN(std::string text, Text(key));
  if (text.empty()) return Invalid("{} is required", PathOf(key));
  return text;
}

Result<bool> ConfigObject::Boolean(std::string_view key, bool fallback) const {
  TAMP_ASSIGN(const std::string text, Text(key));
  if (text.empty()) return fallback;
  if (text == "0" || text == "1") return text == "1";
  const std::optional<bool> value = ParseBoolean(Trim(text));
  if (!value) return Invalid("{}: {} is not true or false", PathOf(key), Quoted(text));
  return *value;
}

Result<std::optional<int32_t>> ConfigObject::Integer(std::string_view key, int32_t min, int32_t max) const {
  TAMP_ASSIGN(const std::string text, Text(key));
  if (text.empty()) return std::optional<int32_t>();
  const std::optional<int64_t> value = ParseInteger(Trim(text));
  if (!value || *value < min || *value > max) {
    return Invalid("{}: {} is not a whole number from {} to {}", PathOf(key), Quoted(text), min, max);
  }
  return std::optional(static_cast<int32_t>(*value));
}

Status ConfigObject::Refuse(std::string_view key) const {
  return Invalid("{} is not supported, and ignoring it would change the table's rows", PathOf(key));
}

std::string UnrecognizedKeys(const Json& document, std::span<const KnownKeys> known) {
  Json unknown = Json::object();
  CollectUnknown(document, {}, known, unknown);
  return DumpJson(unknown);
}

Status CheckName(std::string_view name) {
  if (name.empty()) return Invalid("the name is empty");
  if (name.size() > kMaxNameBytes) return Invalid("{} is longer than {} bytes", Quoted(name), kMaxNameBytes);
  if (HasControlCharacter(name) || name.find(' ') != std::string_view::npos) {
    return Invalid("{} contains white space or a control character", Quoted(name));
  }
  return {};
}

Status CheckResourceName(std::string_view name) {
  TAMP_TRY(CheckName(name));
  if (name.find_first_of("/\\") != std::string_view::npos) return Invalid("{} contains a slash", Quoted(name));
  if (name.starts_with('.') || name.ends_with('.') || std::ranges::count(name, '.') > 1) {
    return Invalid("{} may have one dot at most, as in database.table", Quoted(name));
  }
  return {};
}

}  // namespace tamp
