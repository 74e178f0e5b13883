#include "common/intake/decoder.h"

#include <fmt/format.h>

#include <algorithm>

#include "common/columnar/arrow_status.h"
#include "common/columnar/json/token_column.h"
#include "common/columnar/value_text.h"

namespace tamp::intake {
namespace {

using Kind = json::Token::Kind;

constexpr size_t kMaxUnknownNameBytes = 200;

json::Token BytesToken(std::optional<std::string_view> bytes) {
  return bytes ? json::Token{*bytes, Kind::kBytes} : json::Token();
}

std::optional<std::string_view> LastHeader(const stream::Record& record, std::string_view name) {
  std::optional<std::string_view> value;
  for (const stream::Header& header : record.headers) {
    if (header.name == name) value = header.value;
  }
  return value;
}

}  // namespace

Decoder::Decoder(const TableDefinition& table, const StreamConfig& config, int32_t partition, int64_t max_value_bytes)
    : table_(table),
      config_(config),
      partition_(partition),
      max_value_bytes_(max_value_bytes),
      matcher_(table.schema),
      rules_(table),
      row_(table.schema.fields.size()) {
  InitializeArrow();
  for (size_t column = 0; column < row_.size(); ++column) {
    const std::string& name = table.schema.fields[column].name;
    if (const json::Origin origin = json::OriginOf(name); origin != json::Origin::kValue) {
      record_columns_.emplace_back(column, origin);
    } else if (table.IsKey(name)) {
      value_key_columns_.push_back(column);
    }
  }
}

bool Decoder::needs_headers() const {
  return std::ranges::any_of(record_columns_, [](const auto& entry) { return entry.second == json::Origin::kHeader; });
}

int64_t Decoder::row_overhead_bytes() const {
  size_t bytes = 0;
  for (const FieldSpec& field : table_.schema.fields)
    bytes += sizeof(json::Token) + table_.FillValue(field).value_or("").size();
  return static_cast<int64_t>(bytes);
}

size_t Decoder::ColumnOf(std::string_view name) const { return table_.schema.Find(name) - table_.schema.fields.data(); }

Result<Decoded> Decoder::Decode(const HeldRecords& held) { return DecodeRows(held.records(), nullptr); }

Result<Decoded> Decoder::DecodeOver(const HeldRecords& held, const HeldRecords& beneath) {
  return DecodeRows(held.records(), &beneath);
}

Decoded Decoder::Screen(const HeldRecords& held) {
  Decoded decoded;
  texts_.Clear();
  for (int32_t number = 0; number < std::ssize(held.records()); ++number) {
    const std::optional<std::string_view> value = held.records()[number].value;
    unknown_.clear();
    if (const Status read = value ? ReadValue(*value) : Status(); !read.ok()) {
      decoded.faults[number] = {HaltCause::kBadRecord, read.message()};
    } else if (!unknown_.empty()) {
      NoteUnknownFields(number, decoded);
    }
  }
  return decoded;
}

Result<Decoded> Decoder::DecodeRows(std::span<const stream::Record> records, const HeldRecords* beneath) {
  Decoded decoded;
  texts_.Clear();
  tokens_.resize(records.size() * row_.size());
  for (int32_t number = 0; number < std::ssize(records); ++number) {
    const stream::Record& record = records[number];
    if (!record.value && !config_.null_value_deletes) continue;
    std::ranges::fill(row_, json::Token());
    unknown_.clear();
    const Status read = beneath != nullptr ? ReadOver(record, beneath->records()[number].value)
                        : record.value     ? ReadValue(*record.value)
                                           : ReadErasure(record);
    if (!read.ok()) {
      decoded.faults[number] = {HaltCause::kBadRecord, read.message()};
      continue;
    }
    if (record.value && !unknown_.empty()) NoteUnknownFields(number, decoded);
    ReadRecordColumns(record);
    const size_t row = decoded.record_of.size();
    for (size_t column = 0; column < row_.size(); ++column) tokens_[column * records.size() + row] = row_[column];
    decoded.record_of.push_back(number);
  }
  if (!decoded.record_of.empty()) TAMP_TRY(BuildBatch(records.size(), decoded));
  return decoded;
}

Status Decoder::ReadOver(const stream::Record& record, std::optional<std::string_view> beneath) {
  if (beneath) TAMP_TRY(ReadValue(*beneath));
  TAMP_TRY(ReadValue(record.value.value_or("")));
  unknown_.clear();  // They are for Screen to report, one record at a time.
  if (const FieldSpec* time = table_.time_field()) {
    if (json::Token& token = row_[ColumnOf(time->name)]; token.kind == Kind::kNull) token = TimeToken(record, *time);
  }
  return {};
}

Status Decoder::ReadValue(std::string_view value) {
  if (std::ssize(value) > max_value_bytes_) {
    return Invalid("the value has {} bytes, and this minion's memory limit allows {}", value.size(), max_value_bytes_);
  }
  const Status split = splitter_.SplitObject(value, texts_, members_);
  if (!split.ok()) return Invalid("the value {}", split.message());
  return matcher_.Match(members_, row_, unknown_);
}

Status Decoder::ReadErasure(const stream::Record& record) {
  if (!value_key_columns_.empty()) {
    if (!record.key) return Invalid("it has neither a value nor a key, so there is nothing to delete");
    std::vector<json::Token> fields(row_.size());
    const bool is_object =
        std::ssize(*record.key) <= max_value_bytes_ && splitter_.SplitObject(*record.key, texts_, members_).ok();
    if (is_object) TAMP_TRY(matcher_.Match(members_, fields, unknown_).In("the key"));
    for (const size_t column : value_key_columns_) {
      row_[column] = fields[column];
      if (row_[column].kind != Kind::kNull) continue;
      // Taken as text, an object that misnames the column would quietly delete nothing.
      if (is_object || value_key_columns_.size() > 1) {
        return Invalid("the value is null, and the key {} is not a JSON object with the field {}",
                       QuotedBytes(*record.key), Quoted(table_.schema.fields[column].name));
      }
      row_[column] = BytesToken(record.key);
    }
  }
  const FieldSpec* time = table_.time_field();
  if (time != nullptr && !table_.IsKey(time->name)) row_[ColumnOf(time->name)] = TimeToken(record, *time);
  const std::optional<UpsertConfig>& upsert = table_.config.upsert;
  TAMP_CHECK(upsert && upsert->delete_column);
  row_[ColumnOf(*upsert->delete_column)] = {"true", Kind::kBoolean};
  return {};
}

void Decoder::ReadRecordColumns(const stream::Record& record) {
  for (const auto& [column, origin] : record_columns_) {
    const FieldSpec& field = table_.schema.fields[column];
    if (origin == json::Origin::kKey) {
      row_[column] = BytesToken(record.key);
    } else if (origin == json::Origin::kHeader) {
      row_[column] = BytesToken(LastHeader(record, std::string_view(field.name).substr(json::kHeaderPrefix.size())));
    } else if (origin == json::Origin::kTimestamp) {
      row_[column] = TimeToken(record, field);
    } else {
      row_[column] = NumberToken(origin == json::Origin::kOffset ? record.offset : partition_);
    }
  }
}

json::Token Decoder::NumberToken(int64_t number) {
  const fmt::format_int text(number);
  return {texts_.Copy({text.data(), text.size()}), Kind::kNumber};
}

// In the column's format, less what that cannot hold.
json::Token Decoder::TimeToken(const stream::Record& record, const FieldSpec& field) {
  if (!record.time) return {};
  if (!field.time_format || field.type == DataType::kTimestamp) return NumberToken(EpochMs(*record.time));
  const TimeFormat::Kind kind = field.time_format->kind();
  if (kind == TimeFormat::Kind::kTimestamp && field.type != DataType::kString)
    return NumberToken(EpochMs(*record.time));
  return {texts_.Copy(field.time_format->Write(*record.time)),
          kind == TimeFormat::Kind::kEpoch ? Kind::kNumber : Kind::kString};
}

void Decoder::NoteUnknownFields(int32_t record, Decoded& decoded) {
  if (config_.on_unknown_field == OnUnknownField::kHalt) {
    decoded.faults[record] = {HaltCause::kUnknownField,
                              fmt::format("the schema has no column for the field {}", Quoted(unknown_.front()))};
  }
  if (config_.on_unknown_field != OnUnknownField::kWarn) return;
  const auto earlier = std::ssize(decoded.unknown_fields);
  for (const std::string_view whole : unknown_) {
    const std::string_view name = Prefix(whole, kMaxUnknownNameBytes);
    const auto known = std::ranges::find(unknown_names_, name);
    if (known == unknown_names_.end() && unknown_names_.size() == kMaxUnknownFields) continue;
    const std::pair<int32_t, const std::string*> entry{
        record, known == unknown_names_.end() ? &unknown_names_.emplace_back(name) : &*known};
    auto& entries = decoded.unknown_fields;
    if (std::find(entries.begin() + earlier, entries.end(), entry) == entries.end()) entries.push_back(entry);
  }
}

Status Decoder::BuildBatch(size_t stride, Decoded& decoded) {
  RawBatch raw{.rows = std::ssize(decoded.record_of)};
  BadRows bad_rows;
  for (size_t column = 0; column < row_.size(); ++column) {
    const FieldSpec& field = table_.schema.fields[column];
    BadValues bad;
    TAMP_ASSIGN(raw.columns.emplace_back(),
                json::ColumnOfTokens(std::span(tokens_).subspan(column * stride, raw.rows), field, splitter_, bad));
    for (BadValue& value : bad) bad_rows.try_emplace(value.index, RowFault{&field, std::move(value.problem)});
  }
  TAMP_ASSIGN(decoded.batch, rules_.Apply(raw, bad_rows));
  for (const auto& [row, fault] : bad_rows) {
    decoded.faults.try_emplace(decoded.record_of[row], Halt{HaltCause::kBadRecord, fault.Text()});
  }
  return {};
}

}  // namespace tamp::intake
