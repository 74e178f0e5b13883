#include "common/stream/jaas.h"

#include <optional>

#include "common/base/text.h"

namespace tamp::stream {
namespace {

bool TakeSign(std::string_view& rest, char sign) {
  rest = Trim(rest);
  if (!rest.starts_with(sign)) return false;
  rest.remove_prefix(1);
  return true;
}

char Unescaped(char letter) {
  constexpr std::string_view kLetters = "abfnrtv";
  const size_t index = kLetters.find(letter);
  return index == std::string_view::npos ? letter : std::string_view("\a\b\f\n\r\t\v")[index];
}

std::optional<std::string> TakeUntilQuote(std::string_view& rest, char quote) {
  std::string word;
  for (size_t i = 0; i < rest.size(); ++i) {
    if (rest[i] == quote) {
      rest.remove_prefix(i + 1);
      return word;
    }
    word += rest[i] == '\\' && i + 1 < rest.size() ? Unescaped(rest[++i]) : rest[i];
  }
  return std::nullopt;
}

std::optional<std::string> TakeWord(std::string_view& rest) {
  for (const char quote : {'"', '\''}) {
    if (TakeSign(rest, quote)) return TakeUntilQuote(rest, quote);
  }
  std::string word(rest.substr(0, rest.find_first_of(" \t\r\n=;")));
  rest.remove_prefix(word.size());
  if (word.empty()) return std::nullopt;
  return word;
}

}  // namespace

Result<Login> ParseJaas(std::string_view text) {
  const Status malformed = Invalid(R"(it does not read MODULE required username="..." password="...";)");
  const std::optional<std::string> module = TakeWord(text);
  if (!module || !TakeWord(text)) return malformed;
  if (!module->ends_with("PlainLoginModule") && !module->ends_with("ScramLoginModule")) {
    return Invalid("only PlainLoginModule and ScramLoginModule are supported");
  }
  StringMap options;
  while (!TakeSign(text, ';') && !text.empty()) {
    const std::optional<std::string> name = TakeWord(text);
    const std::optional<std::string> value = name && TakeSign(text, '=') ? TakeWord(text) : std::nullopt;
    if (!name || !value) return malformed;
    options[*name] = *value;
  }
  if (!Trim(text).empty() || !options.contains("username") || !options.contains("password")) return malformed;
  if (options.size() > 2) return Invalid("only the options username and password are supported");
  return Login{options["username"], options["password"]};
}

}  // namespace tamp::stream
