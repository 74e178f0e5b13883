#include "common/base/json.h"

#include <iconv.h>

namespace tamp {
namespace {

// Copying and printing a document recurse, so depth has to be bounded before one is built.
bool NestsTooDeeply(std::string_view text) {
  int depth = 0;
  bool in_string = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (in_string) {
      if (c == '\\') ++i;
      in_string = c != '"';
    } else if (c == '"') {
      in_string = true;
    } else if (c == '{' || c == '[') {
      if (++depth > kMaxJsonDepth) return true;
    } else if (c == '}' || c == ']') {
      --depth;
    }
  }
  return false;
}

// As Windows PowerShell and Notepad save it, with a byte-order mark.
Result<std::string> FromUtf16(std::string bytes) {
  iconv_t decoder = iconv_open("UTF-8", "UTF-16");
  if (reinterpret_cast<intptr_t>(decoder) == -1) return Invalid("the JSON is saved as UTF-16: save it as UTF-8");
  std::string text(2 * bytes.size(), '\0');
  char* in = bytes.data();
  char* out = text.data();
  size_t in_left = bytes.size();
  size_t out_left = text.size();
  iconv(decoder, &in, &in_left, &out, &out_left);
  iconv_close(decoder);
  text.resize(text.size() - out_left);
  if (in_left > 0 || text.find('\0') != std::string::npos)
    return Invalid("the JSON is not valid UTF-16: save it as UTF-8");
  return text;
}

}  // namespace

Result<Json> ParseJson(std::string_view text) {
  std::string decoded;
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) {
    TAMP_ASSIGN(decoded, FromUtf16(std::string(text)));
    text = decoded;
  }
  if (NestsTooDeeply(text)) return Invalid("the JSON nests more than {} levels deep", kMaxJsonDepth);
  try {
    return Json::parse(text);
  } catch (const Json::exception& error) {
    const std::string_view what = error.what();
    const bool miscoded = what.find("ill-formed UTF-8") != std::string_view::npos;
    const std::string_view cause = what.substr(0, miscoded ? what.find("; last read") : what.size());
    return Invalid("malformed JSON: {}{}", Printable(Prefix(cause.substr(cause.find("] ") + 2), 300)),
                   miscoded ? ": save the file as UTF-8" : "");
  }
}

Result<Json> ParseJsonObject(std::string_view text) {
  TAMP_ASSIGN(Json value, ParseJson(text));
  if (!value.is_object()) return Invalid("expected a JSON object, but found {}", value.type_name());
  return value;
}

std::string DumpJson(const Json& value, int indent) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

std::optional<std::string> ScalarText(const Json& value) {
  if (value.is_string()) return value.get<std::string>();
  if (value.is_number() || value.is_boolean()) return value.dump();
  return std::nullopt;
}

Result<StringMap> ToStringMap(const Json& object) {
  if (!object.is_object()) return Invalid("expected a JSON object, but found {}", object.type_name());
  StringMap map;
  for (const auto& [key, value] : object.items()) {
    if (value.is_null()) continue;
    std::optional<std::string> text = ScalarText(value);
    if (!text) return Invalid("{} must be a string, a number or a boolean, not an {}", Quoted(key), value.type_name());
    map[key] = std::move(*text);
  }
  return map;
}

}  // namespace tamp
