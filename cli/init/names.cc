#include "cli/init/names.h"

#include <algorithm>
#include <filesystem>

#include "common/base/text.h"
#include "common/columnar/column_match.h"

namespace tamp::init {
namespace {

bool IsCapital(char c) { return c >= 'A' && c <= 'Z'; }
bool IsSmall(char c) { return c >= 'a' && c <= 'z'; }
bool IsLetter(char c) { return IsCapital(c) || IsSmall(c); }

// userID2 and user_id are both user and id.
std::vector<std::string> WordsOf(std::string_view name) {
  std::string parted;
  for (size_t i = 0; i < name.size(); ++i) {
    if (i > 0 && IsCapital(name[i]) && IsSmall(name[i - 1])) parted += ',';
    parted += IsLetter(name[i]) ? name[i] : ',';
  }
  return SplitCommaList(ToLower(parted));
}

bool HasWord(std::string_view name, std::initializer_list<std::string_view> wanted) {
  return std::ranges::any_of(WordsOf(name),
                             [&](const std::string& word) { return std::ranges::count(wanted, word) > 0; });
}

bool EndsInWord(std::string_view name, std::initializer_list<std::string_view> wanted) {
  const std::vector<std::string> words = WordsOf(name);
  return !words.empty() && std::ranges::count(wanted, words.back()) > 0;
}

// Each run of the characters that are not kept becomes one underscore, but for those at the ends.
template <typename Keep>
std::string Underscored(std::string_view text, const Keep& keep) {
  std::string name;
  bool gap = false;
  for (const char c : text) {
    if (keep(c) && gap && !name.empty()) name += '_';
    if (keep(c)) name += c;
    gap = !keep(c);
  }
  return name;
}

std::string StemOf(const std::filesystem::path& path) {
  const std::string name = path.filename();
  return name.substr(0, name.find('.'));
}

}  // namespace

std::string ColumnName(std::string_view in_file) {
  return Underscored(WithPlainSpaces(in_file), [](char c) { return c != ' '; });
}

std::string TableName(const std::vector<std::string>& paths) {
  constexpr size_t kLongestName = 64;
  std::filesystem::path first = std::filesystem::path(paths.front()).lexically_normal();
  if (!first.has_filename()) first = first.parent_path();
  std::string stem = StemOf(first);
  for (size_t i = 1; i < paths.size(); ++i) {
    const std::string other = StemOf(paths[i]);
    stem.erase(std::ranges::mismatch(stem, other).in1, stem.end());
  }
  // What is left of a date or a serial number.
  while (paths.size() > 1 && !stem.empty() && !IsLetter(stem.back())) stem.pop_back();
  if (stem.empty() || (paths.size() > 1 && (stem.size() < 3 || stem == "part"))) stem = StemOf(first.parent_path());
  std::string name =
      Underscored(stem.substr(0, kLongestName), [](char c) { return IsLetter(c) || (c >= '0' && c <= '9'); });
  if (name.ends_with("_OFFLINE") || name.ends_with("_REALTIME")) name = ToLower(name);
  return name.empty() ? "data" : name;
}

bool NamesCode(std::string_view column) {
  return EndsInWord(
      column, {"id", "ids",     "uid", "uuid", "key", "code", "zip", "zipcode", "postcode", "phone",   "tel",
               "ip", "version", "sku", "isbn", "ean", "no",   "nr",  "number",  "hash",     "account", "address"});
}

bool NamesLabel(std::string_view column) {
  return NamesCode(column) || HasWord(column, {"lat", "latitude", "lon", "lng", "longitude"}) ||
         EndsInWord(column, {"year",  "quarter",   "month", "week", "day",      "hour",  "minute",
                             "date",  "timestamp", "ts",    "at",   "status",   "type",  "port",
                             "index", "rank",      "level", "flag", "category", "group", "age"});
}

bool NamesTime(std::string_view column) {
  return HasWord(column, {"ts", "time", "timestamp", "date", "datetime", "dt", "day", "epoch", "mtime", "created",
                          "updated", "modified"}) ||
         EndsInWord(column, {"at"});
}

bool NamesEpoch(std::string_view column) { return HasWord(column, {"epoch"}); }

int TimeNameRank(std::string_view column) {
  if (HasWord(column, {"birth", "birthday", "birthdate", "born", "dob", "expires", "expiry", "expiration", "due"}))
    return 0;
  if (HasWord(column, {"updated", "modified", "end", "ended", "last", "until", "ingested", "loaded"})) return 1;
  if (HasWord(column, {"ts", "timestamp", "event", "created"})) return 4;
  return NamesTime(column) ? 3 : 2;
}

}  // namespace tamp::init
