#include "plugins/file_ingest/import/pattern.h"

#include <arrow/array/array_primitive.h>
#include <arrow/array/builder_binary.h>
#include <arrow/compute/api_scalar.h>
#include <arrow/compute/exec.h>

#include <algorithm>
#include <cctype>

#include "common/base/text.h"
#include "common/columnar/array_tools.h"
#include "common/columnar/arrow_status.h"
#include "common/columnar/value_text.h"

namespace tamp::file_ingest {
namespace {

std::string RegexLiteral(char c) {
  return (std::ispunct(static_cast<unsigned char>(c)) != 0 ? "\\" : "") + std::string(1, c);
}

// Of what stands between the brackets. No set takes in the separator.
std::string RegexOfSet(std::string_view set) {
  std::string regex = "[";
  if (set.starts_with('!')) regex += "^/";
  for (const char c : set.substr(set.starts_with('!') ? 1 : 0)) regex += c == '-' ? "-" : RegexLiteral(c);
  return regex + "]";
}

// Java's syntax: ** crosses folders, and *, ? and [a-z] do not; {a,b} is either; a backslash escapes.
Result<std::string> RegexOfGlob(std::string_view glob) {
  std::string regex;
  bool in_choice = false;
  for (size_t at = 0; at < glob.size(); ++at) {
    const char c = glob[at];
    if (glob.substr(at).starts_with("**")) {
      regex += "(?s:.*)";
      ++at;
    } else if (c == '*' || c == '?') {
      regex += c == '*' ? "[^/]*" : "[^/]";
    } else if (c == '[') {
      const size_t close = glob.find(']', at);
      if (close == std::string_view::npos || close == at + 1) return Invalid("a [ is empty or never closed");
      regex += RegexOfSet(glob.substr(at + 1, close - at - 1));
      at = close;
    } else if (c == '{' || (in_choice && c == '}')) {
      if (in_choice && c == '{') return Invalid("one {{ cannot stand inside another");
      in_choice = !in_choice;
      regex += in_choice ? "(?:" : ")";
    } else if (in_choice && c == ',') {
      regex += '|';
    } else {
      if (c == '\\' && ++at == glob.size()) return Invalid("it ends in a backslash");
      regex += RegexLiteral(glob[at]);
    }
  }
  if (in_choice) return Invalid("a {{ is never closed");
  return regex;
}

// No wildcard matches a byte that is not UTF-8.
std::string AsAscii(std::string path) {
  std::ranges::replace_if(path, [](unsigned char c) { return c > 0x7f; }, '_');
  return path;
}

}  // namespace

Result<PathPattern> PathPattern::Parse(std::string_view text) {
  const size_t colon = text.find(':');
  const std::string syntax = ToLower(text.substr(0, colon));
  if (colon == std::string_view::npos || (syntax != "glob" && syntax != "regex"))
    return Invalid("{} does not begin with glob: or regex:, as glob:**/*.csv does", Quoted(text));
  const std::string body(text.substr(colon + 1));
  TAMP_ASSIGN(const std::string regex, syntax == "glob" ? RegexOfGlob(body) : body);
  PathPattern pattern("^(?:" + regex + ")$");
  TAMP_TRY(pattern.Matches({""}));
  return pattern;
}

Result<std::vector<bool>> PathPattern::Matches(const std::vector<std::string>& paths) const {
  InitializeArrow();
  arrow::LargeStringBuilder builder;
  for (const std::string& path : paths) TAMP_TRY(FromArrow(builder.Append(IsUtf8(path) ? path : AsAscii(path))));
  TAMP_ASSIGN(const ArrayPtr texts, FinishArray(builder));
  const arrow::compute::MatchSubstringOptions options(regex_);
  TAMP_ASSIGN(const arrow::Datum found,
              FromArrow(arrow::compute::CallFunction("match_substring_regex", {texts}, &options)));
  const auto truths = found.array_as<arrow::BooleanArray>();
  std::vector<bool> matches(paths.size());
  for (size_t i = 0; i < paths.size(); ++i) matches[i] = truths->Value(static_cast<int64_t>(i));
  return matches;
}

}  // namespace tamp::file_ingest
