#include "common/columnar/json/field_match.h"

#include <algorithm>

#include "common/base/text.h"
#include "common/columnar/column_match.h"
#include "common/columnar/json/record_columns.h"

namespace tamp::json {
namespace {

constexpr size_t kMaxRememberedNames = 2048;
constexpr size_t kMaxRememberedNameBytes = 256;

}  // namespace

FieldMatcher::FieldMatcher(const Schema& schema) : schema_(schema), filled_by_(schema.fields.size()) {
  for (int column = 0; column < std::ssize(schema.fields); ++column) {
    const std::string& name = schema.fields[column].name;
    exact_[name] = column;
    if (OriginOf(name) == Origin::kValue) loose_[LooseName(name)].push_back(column);
  }
}

const FieldMatcher::Name& FieldMatcher::NameAt(size_t position, std::string_view text) {
  if (position < latest_.size() && latest_[position].text == text) return latest_[position];
  const bool remembered = position < kMaxRememberedNames && text.size() <= kMaxRememberedNameBytes;
  if (remembered && position >= latest_.size()) latest_.resize(position + 1);
  Name& name = remembered ? latest_[position] : spare_;
  name.text = text;
  const auto exact = exact_.find(text);
  name.exact = exact == exact_.end() ? -1 : exact->second;
  const auto loose = name.exact >= 0 || text.empty() ? loose_.end() : loose_.find(LooseName(text));
  name.loose = loose == loose_.end() ? nullptr : &loose->second;
  return name;
}

Status FieldMatcher::Match(std::span<const Member> members, std::span<Token> row,
                           std::vector<std::string_view>& unknown) {
  std::ranges::fill(filled_by_, nullptr);
  loose_members_.clear();
  for (size_t i = 0; i < members.size(); ++i) {
    const Member& member = members[i];
    const Name& name = NameAt(i, member.name);
    if (name.exact >= 0) {
      row[name.exact] = member.value;
      filled_by_[name.exact] = &member;
    } else if (name.loose != nullptr) {
      loose_members_.emplace_back(&member, name.loose);
    } else {
      unknown.push_back(member.name);
    }
  }
  for (const auto& [member, columns] : loose_members_) TAMP_TRY(MatchLoosely(*member, *columns, row, unknown));
  return {};
}

Status FieldMatcher::MatchLoosely(const Member& member, const std::vector<int>& columns, std::span<Token> row,
                                  std::vector<std::string_view>& unknown) {
  const auto name_of = [&](int column) -> const std::string& { return schema_.fields[column].name; };
  int chosen = -1;
  for (const int column : columns) {
    if (filled_by_[column] != nullptr && filled_by_[column]->name == name_of(column)) continue;
    if (chosen >= 0) {
      return Invalid("the field {} could be {} or {}: spell it as the schema does", Quoted(member.name),
                     Quoted(name_of(chosen)), Quoted(name_of(column)));
    }
    chosen = column;
  }
  if (chosen < 0) {
    unknown.push_back(member.name);
    return {};
  }
  if (const Member* earlier = filled_by_[chosen]; earlier != nullptr && earlier->name != member.name) {
    return Invalid("the fields {} and {} could both be the column {}", Quoted(earlier->name), Quoted(member.name),
                   Quoted(name_of(chosen)));
  }
  row[chosen] = member.value;
  filled_by_[chosen] = &member;
  return {};
}

}  // namespace tamp::json
