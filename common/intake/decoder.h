#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "common/columnar/json/field_match.h"
#include "common/columnar/json/record_columns.h"
#include "common/columnar/row_rules.h"
#include "common/columnar/transform/row_pipeline.h"
#include "common/intake/avro_rows.h"
#include "common/intake/held_records.h"
#include "common/stream/stream.h"

namespace tamp::intake {

// What a batch of records holds. Records are numbered from 0. One that is skipped for its null value has no row.
struct Decoded {
  BatchPtr batch;                  // Conformed.
  std::vector<int32_t> record_of;  // For each row.
  std::map<int32_t, Halt> faults;  // By record, with only the cause as their detail. Their rows must not be stored.
  std::vector<std::pair<int32_t, const std::string*>> unknown_fields;  // A record, and a name that the decoder owns.
  std::vector<int32_t> filtered;  // The record of each row that the table's filter left out.
  size_t records = 0;             // How many it covers.

  // Of the records before `end` that have no fault: the rows that were filtered out, and that unnesting added.
  int64_t FilteredRows(size_t end) const;
  int64_t AddedRows(size_t end) const;
};

// Turns records with JSON or Avro values into rows. What becomes of a record never depends on those around it.
class Decoder {
 public:
  static constexpr size_t kMaxUnknownFields = 20;

  // Its arguments must outlive it. Avro values need `schemas`, which have been prepared for each.
  Decoder(const TableDefinition& table, const StreamConfig& config, int32_t partition, int64_t max_value_bytes,
          const WriterSchemas* schemas = nullptr);

  // The records from `first` on, numbered from there. It may stop early, after one at least: to save memory, or where
  // an Avro field changes its type.
  Result<Decoded> Decode(const HeldRecords& held, size_t first = 0);
  // Each record's fields lie over those of the value at its place in `beneath`, if that is not null. A row whose time
  // neither gives takes the record's timestamp. The table must have no pipeline.
  Result<Decoded> DecodeOver(const HeldRecords& held, const HeldRecords& beneath);
  // Only the faults and unknown fields that show without converting a value. It makes no rows.
  Decoded Screen(const HeldRecords& held);

  bool needs_headers() const;
  // About the memory that a row takes besides its record's bytes.
  int64_t row_overhead_bytes() const;

 private:
  Result<Decoded> DecodeRows(std::span<const stream::Record> records, const HeldRecords* beneath);
  Status ReadOver(const stream::Record& record, std::optional<std::string_view> beneath);
  Status ReadValue(std::string_view value);
  bool JoinForms(const stream::Record& record);
  Status ReadErasure(const stream::Record& record);
  void ReadRecordColumns(const stream::Record& record);
  json::Token TimeToken(const stream::Record& record, const FieldSpec& field);
  json::Token NumberToken(int64_t number);
  void NoteUnknownFields(int32_t record, Decoded& decoded);
  Status BuildBatch(std::span<const stream::Record> records, Decoded& decoded);
  Result<RawBatch> RunPipeline(std::span<const stream::Record> records, transform::PipelineInput input,
                               Decoded& decoded);
  size_t ColumnOf(std::string_view name) const;

  const TableDefinition& table_;
  std::unique_ptr<transform::RowPipeline> pipeline_;  // Null if the table has none.
  const Schema& fields_;  // What is read from a record: the table's columns, and after them what its pipeline needs.
  const StreamConfig& config_;
  int32_t partition_;
  int64_t max_value_bytes_;
  std::vector<std::pair<size_t, json::Origin>> record_columns_;
  std::vector<size_t> value_key_columns_;  // The columns of the primary key that come from a value.
  json::JsonSplitter splitter_;
  json::FieldMatcher matcher_;
  std::optional<AvroRows> avro_;
  RowRules rules_;
  std::deque<std::string> unknown_names_;
  size_t most_records_ = SIZE_MAX;  // About what the pipeline takes at once.

  json::Arena texts_;
  std::vector<json::Token> tokens_;               // Of the batch, column after column.
  std::vector<std::optional<avro::Form>> forms_;  // Of the batch's columns, once a row has decided it.
  size_t avro_text_bytes_ = 0;
  // Of the record that is being read.
  const avro::RecordFields* avro_fields_ = nullptr;
  std::vector<json::Member> members_;
  std::vector<json::Token> row_;
  std::vector<std::string_view> unknown_;
};

}  // namespace tamp::intake
