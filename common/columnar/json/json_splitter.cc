#include "common/columnar/json/json_splitter.h"

#include <simdjson.h>

#include "common/base/text.h"
#include "common/columnar/value_text.h"

namespace tamp::json {
namespace {

namespace json = simdjson::ondemand;
using simdjson::error_code;
using Kind = Token::Kind;
using Take = std::function<void(const Token&)>;

static_assert(Arena::kPadding >= simdjson::SIMDJSON_PADDING);

constexpr int kMaxDepth = 500;
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

std::string_view WithoutTrailingSpace(std::string_view text) {
  const auto is_space = [](char c) { return c == ' ' || c == '\n' || c == '\r' || c == '\t'; };
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  return text;
}

// simdjson checks a number only by converting it, and refuses those that pass 64 bits.
bool IsJsonNumber(std::string_view text) {
  const auto take = [&](char c) { return text.starts_with(c) && (text.remove_prefix(1), true); };
  const auto take_digits = [&] {
    size_t count = 0;
    while (count < text.size() && text[count] >= '0' && text[count] <= '9') ++count;
    text.remove_prefix(count);
    return count > 0;
  };
  take('-');
  if (!take('0') && !take_digits()) return false;
  if (take('.') && !take_digits()) return false;
  if (take('e') || take('E')) {
    if (!take('+')) take('-');
    if (!take_digits()) return false;
  }
  return text.empty();
}

// The on-demand parser checks only what is asked for, so this visits every value.
class Walk {
 public:
  Walk(json::document& document, Arena& unescaped) : document_(document), unescaped_(unescaped) {}

  error_code Members(json::object object, int depth, std::vector<Member>* members) {
    for (auto entry : object) {
      json::field field;
      // Filled in place: a copy would have to wait for each of its small stores.
      Member unwanted;
      Member& member = members != nullptr ? members->emplace_back() : unwanted;
      SIMDJSON_TRY(std::move(entry).get(field));
      SIMDJSON_TRY(field.unescaped_key().get(member.name));
      SIMDJSON_TRY(Read(field.value(), depth, members != nullptr, member.value));
    }
    return simdjson::SUCCESS;
  }

  error_code Elements(json::array array, int depth, const Take* take) {
    for (auto entry : array) {
      json::value value;
      Token token;
      SIMDJSON_TRY(std::move(entry).get(value));
      SIMDJSON_TRY(Read(value, depth, take != nullptr, token));
      if (take != nullptr) (*take)(token);
    }
    return simdjson::SUCCESS;
  }

 private:
  error_code Read(json::value& value, int depth, bool keep, Token& token) {
    token.text = WithoutTrailingSpace(value.raw_json_token());
    // JSON lacks these, but Python's and many other writers send them.
    if (token.text == "NaN" || token.text == "Infinity" || token.text == "-Infinity") {
      token.kind = Kind::kNumber;
      return simdjson::SUCCESS;
    }
    json::json_type type{};
    SIMDJSON_TRY(value.type().get(type));
    switch (type) {
      case json::json_type::string:
        return ReadString(value, keep, token);
      case json::json_type::number:
        token.kind = Kind::kNumber;
        return IsJsonNumber(token.text) ? simdjson::SUCCESS : simdjson::NUMBER_ERROR;
      case json::json_type::boolean:
        token.kind = Kind::kBoolean;
        return token.text == "true" || token.text == "false" ? simdjson::SUCCESS : simdjson::TAPE_ERROR;
      case json::json_type::null:
        return token.text == "null" ? simdjson::SUCCESS : simdjson::TAPE_ERROR;
      default:
        token.kind = type == json::json_type::object ? Kind::kObject : Kind::kArray;
        return depth < kMaxDepth ? ReadNested(value, depth + 1, token) : simdjson::DEPTH_ERROR;
    }
  }

  error_code ReadString(json::value& value, bool keep, Token& token) {
    token.kind = Kind::kString;
    if (token.text.find('\\') == std::string_view::npos) {
      token.text = token.text.substr(1, token.text.size() - 2);
      return value.get_raw_json_string().error();
    }
    SIMDJSON_TRY(value.get_string().get(token.text));
    if (keep) token.text = unescaped_.Copy(token.text);
    return simdjson::SUCCESS;
  }

  error_code ReadNested(json::value& value, int depth, Token& token) {
    if (token.kind == Kind::kObject) {
      json::object object;
      SIMDJSON_TRY(value.get_object().get(object));
      SIMDJSON_TRY(Members(object, depth, nullptr));
    } else {
      json::array array;
      SIMDJSON_TRY(value.get_array().get(array));
      SIMDJSON_TRY(Elements(array, depth, nullptr));
    }
    const char* end = nullptr;
    if (document_.current_location().get(end) != simdjson::SUCCESS) return simdjson::INCOMPLETE_ARRAY_OR_OBJECT;
    token.text = WithoutTrailingSpace({std::to_address(token.text.begin()), end});
    return simdjson::SUCCESS;
  }

  json::document& document_;
  Arena& unescaped_;
};

Status StatusOf(error_code error, std::string_view text) {
  if (error == simdjson::SUCCESS) return {};
  if (error == simdjson::MEMALLOC) throw std::bad_alloc();
  if (error == simdjson::EMPTY) return Invalid("is empty");
  const std::string quoted = QuotedBytes(text);
  switch (error) {
    case simdjson::INCORRECT_TYPE:
      return Invalid("is not a JSON object: {}", quoted);
    case simdjson::UTF8_ERROR:
      return Invalid("is not valid UTF-8, so it is not JSON: {}", quoted);
    case simdjson::DEPTH_ERROR:
      return Invalid("nests more than {} levels deep: {}", kMaxDepth, quoted);
    case simdjson::NUMBER_ERROR:
      return Invalid("is not valid JSON, as a number is malformed: {}", quoted);
    case simdjson::STRING_ERROR:
      return Invalid("is not valid JSON, as a string has a bad escape: {}", quoted);
    case simdjson::UNESCAPED_CHARS:
      return Invalid("is not valid JSON, as a string has a raw control character: {}", quoted);
    case simdjson::TRAILING_CONTENT:
      return Invalid("is not valid JSON, as more follows the object: {}", quoted);
    default:
      return Invalid("is not valid JSON: {}", quoted);
  }
}

}  // namespace

struct JsonSplitter::Parser {
  error_code Begin(std::string_view text) { return parser.iterate(text, text.size() + Arena::kPadding).get(document); }

  error_code SplitObject(std::string_view text, Arena& unescaped, std::vector<Member>& members) {
    SIMDJSON_TRY(Begin(text));
    json::object object;
    SIMDJSON_TRY(document.get_object().get(object));
    SIMDJSON_TRY(Walk(document, unescaped).Members(object, 1, &members));
    return document.current_location().error() == simdjson::SUCCESS ? simdjson::TRAILING_CONTENT : simdjson::SUCCESS;
  }

  error_code SplitArray(std::string_view text, Arena& unescaped, const Take& take) {
    SIMDJSON_TRY(Begin(text));
    json::array array;
    SIMDJSON_TRY(document.get_array().get(array));
    return Walk(document, unescaped).Elements(array, 1, &take);
  }

  json::parser parser;
  json::document document;
};

JsonSplitter::JsonSplitter() : parser_(std::make_unique<Parser>()) {}
JsonSplitter::~JsonSplitter() = default;

Status JsonSplitter::SplitObject(std::string_view text, Arena& unescaped, std::vector<Member>& members) {
  members.clear();
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  return StatusOf(parser_->SplitObject(text, unescaped, members), text);
}

Status JsonSplitter::SplitArray(std::string_view text, Arena& unescaped, const Take& take) {
  return StatusOf(parser_->SplitArray(text, unescaped, take), text);
}

}  // namespace tamp::json
