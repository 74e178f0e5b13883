#include "common/intake/avro_rows.h"

#include <algorithm>

#include "common/columnar/avro/datum.h"
#include "common/columnar/json/record_columns.h"
#include "common/intake/writer_schemas.h"

namespace tamp::intake {

Result<AvroRows::Binding> AvroRows::Bind(const avro::Type& record) {
  // Each field is matched with its own name for a value, which then shows where it went.
  std::vector<json::Member> members;
  members.reserve(record.names.size());
  for (const std::string& name : record.names) members.push_back({name, {name, json::Token::Kind::kString}});
  std::vector<json::Token> matched(columns_.fields.size());
  std::vector<std::string_view> unknown;
  TAMP_TRY(matcher_.Match(members, matched, unknown));

  std::vector<std::optional<size_t>> positions(matched.size());
  for (size_t column = 0; column < matched.size(); ++column) {
    if (json::OriginOf(columns_.fields[column].name) != json::Origin::kValue) continue;
    const auto found = std::ranges::find_if(
        members, [&](const json::Member& member) { return member.name.begin() == matched[column].text.begin(); });
    if (found != members.end()) positions[column] = found - members.begin();
  }
  return Binding{avro::RecordFields(record, columns_, positions), std::move(unknown)};
}

Result<const avro::RecordFields*> AvroRows::Read(std::string_view value, json::Arena& arena, std::span<json::Token> row,
                                                 std::vector<std::string_view>& unknown, size_t& text_bytes) {
  constexpr std::string_view kMisfit = "the value does not fit its Avro schema";
  TAMP_ASSIGN(const avro::Type* root, schemas_.Open(value));
  TAMP_ASSIGN(const avro::Type* record, avro::TakeBranch(*root, value).In(kMisfit));
  if (record->base != avro::Type::Base::kRecord)
    return Invalid("the value is not an Avro record, so it has no columns");
  auto bound = bindings_.find(record);
  if (bound == bindings_.end()) bound = bindings_.emplace(record, Bind(*record)).first;
  Result<Binding>& binding = bound->second;
  TAMP_TRY(binding);

  avro::RecordFields::Taken taken;
  const Status read = binding->fields.Take(value, max_text_bytes_, arena, row, taken);
  text_bytes += taken.text_bytes;
  TAMP_TRY(read.In(kMisfit));
  if (!value.empty()) return Invalid("{}: {} byte(s) follow the record", kMisfit, value.size());
  TAMP_TRY(taken.problem);
  unknown = binding->unknown;
  return &binding->fields;
}

}  // namespace tamp::intake
