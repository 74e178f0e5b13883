#include "common/intake/decoder.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "common/columnar/arrow_status.h"
#include "common/columnar/json/token_column.h"
#include "common/columnar/value_text.h"
#include "common/intake/writer_schemas.h"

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

int64_t Decoded::FilteredRows(size_t end) const {
  return std::ranges::count_if(filtered,
                               [&](int32_t number) { return std::cmp_less(number, end) && !faults.contains(number); });
}

int64_t Decoded::AddedRows(size_t end) const {
  std::vector<int32_t> rows(records);
  for (const int32_t number : record_of) ++rows[number];
  for (const int32_t number : filtered) ++rows[number];
  int64_t added = 0;
  for (int32_t number = 0; std::cmp_less(number, end); ++number) {
    if (rows[number] > 1 && !faults.contains(number)) added += rows[number] - 1;
  }
  return added;
}

Decoder::Decoder(const TableDefinition& table, const StreamConfig& config, int32_t partition, int64_t max_value_bytes,
                 const WriterSchemas* schemas)
    : table_(table),
      pipeline_(table.pipeline ? std::make_unique<transform::RowPipeline>(table) : nullptr),
      fields_(pipeline_ ? pipeline_->reading()->schema : table.schema),
      config_(config),
      partition_(partition),
      max_value_bytes_(max_value_bytes),
      matcher_(fields_),
      rules_(table),
      row_(fields_.fields.size()) {
  InitializeArrow();
  TAMP_CHECK(config.avro.has_value() == (schemas != nullptr));
  if (schemas != nullptr) avro_.emplace(*schemas, fields_, static_cast<size_t>(max_value_bytes));
  for (size_t column = 0; column < row_.size(); ++column) {
    const std::string& name = fields_.fields[column].name;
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
  for (const FieldSpec& field : fields_.fields)
    bytes += sizeof(json::Token) + table_.FillValue(field).value_or("").size();
  return static_cast<int64_t>(bytes);
}

size_t Decoder::ColumnOf(std::string_view name) const { return table_.schema.Find(name) - table_.schema.fields.data(); }

Result<Decoded> Decoder::Decode(const HeldRecords& held, size_t first) {
  const std::span<const stream::Record> rest = held.records().subspan(first);
  const size_t most = most_records_;
  TAMP_ASSIGN(Decoded decoded, DecodeRows(rest.first(std::min(rest.size(), most)), nullptr));
  if (decoded.records == most) most_records_ += 1 + most / 4;
  return decoded;
}

Result<Decoded> Decoder::DecodeOver(const HeldRecords& held, const HeldRecords& beneath) {
  TAMP_CHECK(!pipeline_);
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
  Decoded decoded{.records = records.size()};
  texts_.Clear();
  tokens_.resize(records.size() * row_.size());
  forms_.assign(row_.size(), std::nullopt);
  avro_text_bytes_ = 0;
  for (int32_t number = 0; number < std::ssize(records); ++number) {
    // Avro may take far more room as text than its records' bytes led the caller to expect.
    if (std::cmp_greater(avro_text_bytes_, max_value_bytes_)) {
      decoded.records = number;
      break;
    }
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
    if (avro_ && !JoinForms(record)) {
      decoded.records = number;
      break;
    }
    if (record.value && !unknown_.empty()) NoteUnknownFields(number, decoded);
    ReadRecordColumns(record);
    const size_t row = decoded.record_of.size();
    for (size_t column = 0; column < row_.size(); ++column) tokens_[column * records.size() + row] = row_[column];
    decoded.record_of.push_back(number);
  }
  if (!decoded.record_of.empty()) TAMP_TRY(BuildBatch(records, decoded));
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
  if (avro_) {
    TAMP_ASSIGN(avro_fields_, avro_->Read(value, texts_, row_, unknown_, avro_text_bytes_));
    return {};
  }
  const Status split = splitter_.SplitObject(value, texts_, members_);
  if (!split.ok()) return Invalid("the value {}", split.message());
  return matcher_.Match(members_, row_, unknown_);
}

// A column of a batch has one type. False if the row that was just read needs another, and so the next batch.
bool Decoder::JoinForms(const stream::Record& record) {
  const auto form_of = [&](size_t column) -> std::optional<avro::Form> {
    if (record.value) return avro_fields_->FormOf(column);
    return row_[column].kind == Kind::kNull ? std::nullopt : std::optional(avro::Form::kText);
  };
  for (size_t column = 0; column < row_.size(); ++column) {
    const std::optional<avro::Form> form = form_of(column);
    if (form && forms_[column] && form != forms_[column]) return false;
  }
  for (size_t column = 0; column < row_.size(); ++column) {
    if (!forms_[column]) forms_[column] = form_of(column);
  }
  return true;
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
      if (avro_ && FramedSchemaId(*record.key) && table_.schema.fields[column].type != DataType::kBytes) {
        return Invalid(
            "the value is null, and the key is in a schema registry's framing: only JSON or text can delete");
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
    const FieldSpec& field = fields_.fields[column];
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

Result<RawBatch> Decoder::RunPipeline(std::span<const stream::Record> records, transform::PipelineInput input,
                                      Decoded& decoded) {
  // A delete has only its key, and a filter that looks at other columns would lose it.
  for (const int32_t number : decoded.record_of) input.unfiltered.push_back(!records[number].value);
  TAMP_ASSIGN(transform::PipelineOutput output, pipeline_->Run(input, 0));
  if (output.end < input.raw.rows) {
    const int32_t end = decoded.record_of[output.end];
    decoded.records = end;
    // What the pipeline leaves is split again by the next call, so it is not given much more than it takes.
    most_records_ = end;
    decoded.faults.erase(decoded.faults.lower_bound(end), decoded.faults.end());
    std::erase_if(decoded.unknown_fields, [&](const auto& entry) { return entry.first >= end; });
  }
  for (int32_t& row : output.origin) row = decoded.record_of[row];
  for (int32_t& row : output.filtered) row = decoded.record_of[row];
  decoded.record_of = std::move(output.origin);
  decoded.filtered = std::move(output.filtered);
  return std::move(output.raw);
}

Status Decoder::BuildBatch(std::span<const stream::Record> records, Decoded& decoded) {
  RawBatch raw{.rows = std::ssize(decoded.record_of)};
  std::vector<BadValues> bad_values(row_.size());
  for (size_t column = 0; column < row_.size(); ++column) {
    const auto tokens = std::span(tokens_).subspan(column * records.size(), raw.rows);
    const avro::Form form = forms_[column].value_or(avro::Form::kText);
    TAMP_ASSIGN(const ArrayPtr gathered, json::ColumnOfTokens(tokens, avro::GatheredAs(form, fields_.fields[column]),
                                                              splitter_, bad_values[column]));
    TAMP_ASSIGN(raw.columns.emplace_back(), avro::InForm(form, gathered));
  }
  BadRows bad_rows;
  if (pipeline_) {
    TAMP_ASSIGN(raw, RunPipeline(records, {std::move(raw), std::move(bad_values)}, decoded));
    if (raw.rows == 0) return {};
  } else {
    for (size_t column = 0; column < row_.size(); ++column) {
      for (BadValue& value : bad_values[column]) {
        bad_rows.try_emplace(value.index, RowFault{&fields_.fields[column], std::move(value.problem)});
      }
    }
  }
  TAMP_ASSIGN(decoded.batch, rules_.Apply(raw, bad_rows));
  for (const auto& [row, fault] : bad_rows) {
    decoded.faults.try_emplace(decoded.record_of[row], Halt{HaltCause::kBadRecord, fault.Text()});
  }
  return {};
}

}  // namespace tamp::intake
