#include "common/columnar/column_match.h"

#include <algorithm>
#include <map>

#include "common/base/text.h"
#include "common/columnar/value_text.h"

namespace tamp {
namespace {

std::string ShortList(std::vector<std::string> items) {
  constexpr size_t kMostShown = 8;
  if (items.size() <= kMostShown) return Join(items, ", ");
  const size_t hidden = items.size() - kMostShown;
  items.resize(kMostShown);
  return fmt::format("{} and {} more", Join(items, ", "), hidden);
}

std::string ListOf(const std::vector<std::string>& names) {
  std::vector<std::string> quoted(names.size());
  std::ranges::transform(names, quoted.begin(), QuotedBytes);
  return ShortList(std::move(quoted));
}

// Gives each field that has no column yet the free column whose name has the same key.
Status Pair(const std::vector<std::string>& file_columns, const Schema& schema, std::string (*key)(std::string_view),
            ColumnMatch& match, std::vector<bool>& taken) {
  std::map<std::string, std::vector<size_t>> open_fields;
  for (size_t field = 0; field < schema.fields.size(); ++field) {
    if (!match.positions[field]) open_fields[key(schema.fields[field].name)].push_back(field);
  }
  for (size_t column = 0; column < file_columns.size(); ++column) {
    const auto found = open_fields.find(key(file_columns[column]));
    if (taken[column] || file_columns[column].empty() || found == open_fields.end()) continue;
    const size_t field = found->second.front();
    if (found->second.size() > 1) {
      return Invalid("the column {} could be {} or {}: spell it as the schema does", QuotedBytes(file_columns[column]),
                     Quoted(schema.fields[field].name), Quoted(schema.fields[found->second[1]].name));
    }
    if (const std::optional<size_t> earlier = match.positions[field]) {
      return Invalid("the column {} appears twice, as columns {} and {}", Quoted(schema.fields[field].name),
                     *earlier + 1, column + 1);
    }
    match.positions[field] = column;
    taken[column] = true;
  }
  return {};
}

}  // namespace

std::string WithPlainSpaces(std::string_view text) {
  std::string plain(text);
  std::ranges::replace_if(plain, [](char c) { return c >= '\t' && c <= '\r'; }, ' ');
  if (IsAscii(plain)) return plain;
  for (const std::string_view space : {"\u00a0", "\u2009", "\u200b", "\u202f", "\u3000", "\ufeff"}) {
    for (size_t at = 0; (at = plain.find(space, at)) != std::string::npos;) plain.replace(at, space.size(), " ");
  }
  return plain;
}

std::string LooseName(std::string_view name) {
  std::string loose = ToLower(WithPlainSpaces(name));
  std::erase_if(loose, [](char c) { return c == ' ' || c == '_' || c == '-'; });
  return loose;
}

Result<ColumnMatch> MatchColumns(const std::vector<std::string>& file_columns, const Schema& schema) {
  ColumnMatch match;
  match.positions.resize(schema.fields.size());
  std::vector<bool> taken(file_columns.size());
  const auto exact_name = [](std::string_view name) { return std::string(name); };
  TAMP_TRY(Pair(file_columns, schema, exact_name, match, taken));
  TAMP_TRY(Pair(file_columns, schema, LooseName, match, taken));

  std::vector<std::string> missing;
  std::vector<std::string> renamed;
  for (size_t field = 0; field < schema.fields.size(); ++field) {
    const std::string& name = schema.fields[field].name;
    if (!match.positions[field]) {
      missing.push_back(name);
    } else if (const std::string& found = file_columns[*match.positions[field]]; found != name) {
      renamed.push_back(fmt::format("{} as {}", QuotedBytes(found), Quoted(name)));
    }
  }
  if (missing.size() == schema.fields.size()) {
    return Invalid("it shares no column with the schema: it has {}, and the schema has {}", ListOf(file_columns),
                   ListOf(missing));
  }
  std::vector<std::string> ignored;
  for (size_t column = 0; column < file_columns.size(); ++column) {
    if (!taken[column] && !file_columns[column].starts_with(kHiddenColumnPrefix))
      ignored.push_back(file_columns[column]);
  }
  if (!renamed.empty()) match.warnings.push_back("read " + ShortList(renamed));
  if (!ignored.empty()) match.warnings.push_back("ignored columns that the schema lacks: " + ListOf(ignored));
  if (!missing.empty()) match.warnings.push_back("columns that the file lacks are missing values: " + ListOf(missing));
  return match;
}

}  // namespace tamp
