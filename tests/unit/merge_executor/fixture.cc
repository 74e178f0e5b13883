#include "tests/unit/merge_executor/fixture.h"

#include <arrow/array.h>
#include <arrow/builder.h>
#include <arrow/record_batch.h>

#include <cmath>
#include <cstring>

#include "common/base/checksum.h"
#include "common/base/json.h"
#include "common/columnar/arrays.h"
#include "common/columnar/arrow_status.h"
#include "common/columnar/parquet_reader.h"
#include "common/columnar/segment_reader.h"
#include "common/columnar/segment_writer.h"
#include "plugins/merge_rollup/executor.h"

namespace tamp::test {
namespace {

using arrow::Type;

class MemoryReader final : public FileReader {
 public:
  explicit MemoryReader(std::string bytes) : bytes_(std::move(bytes)) {}
  int64_t size() const override { return std::ssize(bytes_); }
  Status ReadAt(int64_t offset, std::span<char> into) const override {
    return bytes_.copy(into.data(), into.size(), offset) == into.size() ? Status() : Corrupt("read past the end");
  }

 private:
  std::string bytes_;
};

class MemoryWriter final : public FileWriter {
 public:
  MemoryWriter(MemoryStore& store, std::string_view path) : store_(store), path_(path) {}
  Status Append(std::string_view bytes) override {
    bytes_ += bytes;
    return {};
  }
  Result<FileDigest> Finish() override {
    const std::lock_guard lock(store_.mutex);
    if (!store_.files.emplace(path_, bytes_).second) return Conflict("{} exists", path_);
    TAMP_TRY(store_.after_write());
    return FileDigest{std::ssize(bytes_), Checksum(bytes_)};
  }

 private:
  MemoryStore& store_;
  std::string path_;
  std::string bytes_;
};

arrow::Status Append(arrow::ArrayBuilder& builder, const Value& value) {
  if (value.null()) return builder.AppendNull();
  const auto low = static_cast<int64_t>(value.integer);
  switch (builder.type()->id()) {
    case Type::INT32:
      return static_cast<arrow::Int32Builder&>(builder).Append(static_cast<int32_t>(low));
    case Type::INT64:
      return static_cast<arrow::Int64Builder&>(builder).Append(low);
    case Type::TIMESTAMP:
      return static_cast<arrow::TimestampBuilder&>(builder).Append(low);
    case Type::BOOL:
      return static_cast<arrow::BooleanBuilder&>(builder).Append(low != 0);
    case Type::FLOAT:
      return static_cast<arrow::FloatBuilder&>(builder).Append(static_cast<float>(value.real));
    case Type::DOUBLE:
      return static_cast<arrow::DoubleBuilder&>(builder).Append(value.real);
    case Type::DECIMAL128:
      return static_cast<arrow::Decimal128Builder&>(builder).Append(
          arrow::Decimal128(static_cast<int64_t>(value.integer >> 64), static_cast<uint64_t>(low)));
    case Type::LIST: {
      auto& lists = static_cast<arrow::ListBuilder&>(builder);
      ARROW_RETURN_NOT_OK(lists.Append());
      for (const Value& item : value.items) ARROW_RETURN_NOT_OK(Append(*lists.value_builder(), item));
      return {};
    }
    default:
      return static_cast<arrow::BinaryBuilder&>(builder).Append(value.text);
  }
}

Value ValueAt(const arrow::Array& array, int64_t row) {
  if (array.IsNull(row)) return {};
  switch (array.type_id()) {
    case Type::INT32:
      return array.data()->GetValues<int32_t>(1)[row];
    case Type::INT64:
    case Type::TIMESTAMP:
      return array.data()->GetValues<int64_t>(1)[row];
    case Type::BOOL:
      return static_cast<const arrow::BooleanArray&>(array).Value(row) ? 1 : 0;
    case Type::FLOAT:
      return array.data()->GetValues<float>(1)[row];
    case Type::DOUBLE:
      return array.data()->GetValues<double>(1)[row];
    case Type::DECIMAL128: {
      Int128 unscaled = 0;
      std::memcpy(&unscaled, static_cast<const arrow::Decimal128Array&>(array).Value(row), sizeof(unscaled));
      return unscaled;
    }
    case Type::LIST: {
      const ArrayPtr items = static_cast<const arrow::ListArray&>(array).value_slice(row);
      Value list = List({});
      for (int64_t item = 0; item < items->length(); ++item) list.items.push_back(ValueAt(*items, item));
      return list;
    }
    case Type::DICTIONARY: {
      const auto& coded = static_cast<const arrow::DictionaryArray&>(array);
      return ValueAt(*coded.dictionary(), coded.GetValueIndex(row));
    }
    default:
      return static_cast<const arrow::BinaryArray&>(array).GetString(row);
  }
}

BatchPtr ToBatch(const Schema& schema, std::span<const Row> rows) {
  std::vector<ArrayPtr> columns;
  for (const FieldSpec& field : schema.fields) {
    const auto builder = Must(FromArrow(arrow::MakeBuilder(StorageType(field))));
    for (const Row& row : rows) Must(FromArrow(Append(*builder, row.at(columns.size()))));
    columns.push_back(Must(FromArrow(builder->Finish())));
  }
  return MakeBatch(std::move(columns));
}

}  // namespace

bool Value::operator==(const Value& other) const {
  const bool same_real =
      std::isnan(real) ? std::isnan(other.real) : real == other.real && std::signbit(real) == std::signbit(other.real);
  return kind == other.kind && integer == other.integer && same_real && text == other.text && items == other.items;
}

Value List(std::vector<Value> items) {
  Value list;
  list.kind = Value::Kind::kList;
  list.items = std::move(items);
  return list;
}

void PrintTo(const Value& value, std::ostream* out) {
  if (value.null()) *out << "null";
  if (value.kind == Value::Kind::kInteger) *out << fmt::format("{}", value.integer);
  if (value.kind == Value::Kind::kReal) *out << value.real;
  if (value.kind == Value::Kind::kText) *out << Quoted(value.text);
  if (value.kind == Value::Kind::kList) *out << testing::PrintToString(value.items);
}

Result<std::shared_ptr<FileReader>> MemoryStore::Open(std::string_view path) {
  const std::lock_guard lock(mutex);
  const auto file = files.find(path);
  if (file == files.end()) return NotFound("{} does not exist", path);
  return std::make_shared<MemoryReader>(file->second);
}

Result<std::unique_ptr<FileWriter>> MemoryStore::Create(std::string_view path) {
  return std::make_unique<MemoryWriter>(*this, path);
}

Status MemoryStore::Delete(std::string_view path) {
  const std::lock_guard lock(mutex);
  files.erase(std::string(path));
  return {};
}

DefinitionPtr Define(std::string_view fields, std::string_view config) {
  Json document =
      Must(ParseJson(R"({"tableName": "events", "tableType": "OFFLINE", "segmentsConfig": {"timeColumnName": "ts"}})"));
  document.merge_patch(Must(ParseJson(config)));
  const Json schema = Must(ParseJson(fmt::format(R"({{"schemaName": "events", {}}})", fields)));
  return Must(DefineTable(Must(ParseSchema(schema)), Must(ParseTableConfig(document))));
}

Segment TestTable::Load(const Rows& rows, size_t group_rows) {
  Segment segment{.name = fmt::format("loaded_{}", names_++)};
  segment.file = segment.name + ".parquet";
  const auto writer = Must(SegmentWriter::Open(Must(store.Create(fmt::format("{}/{}", kRoot, segment.file))),
                                               definition->schema, {.buffer_bytes = 1}));
  for (size_t first = 0; first < rows.size(); first += group_rows) {
    Must(writer->Write(
        ToBatch(definition->schema, std::span(rows).subspan(first, std::min(group_rows, rows.size() - first)))));
  }
  const FileDigest digest = Must(writer->Finish());
  segment.rows = writer->rows();
  segment.bytes = digest.bytes;
  segment.checksum = digest.checksum;
  return segment;
}

Result<Proposal> TestTable::Merge(const std::vector<Segment>& inputs, StringMap configs) {
  configs.emplace("mergeLevel", "day");
  configs.emplace("partitionBucketTimePeriod", "1d");
  return merge_rollup::Execute({.attempt_id = fmt::format("attempt{}", names_++),
                                .table_root = kRoot,
                                .definition = definition,
                                .inputs = inputs,
                                .configs = std::move(configs)},
                               context);
}

Rows TestTable::Read(const std::vector<Segment>& segments, const std::vector<std::string>& hidden_columns) {
  Rows rows;
  for (const Segment& segment : segments) {
    const auto reader = Must(OpenSegment(store, kRoot, segment, definition, hidden_columns));
    while (const BatchPtr batch = Must(reader->Next())) {
      for (int64_t row = 0; row < batch->num_rows(); ++row) {
        Row& values = rows.emplace_back();
        for (const ArrayPtr& column : batch->columns()) values.push_back(ValueAt(*column, row));
      }
    }
  }
  return rows;
}

std::vector<std::string> TestTable::StoredColumns(const Segment& segment) {
  const auto file = Must(store.Open(fmt::format("{}/{}", kRoot, segment.file)));
  return Must(OpenParquet(file, [](const std::string&) { return true; }))->schema()->field_names();
}

}  // namespace tamp::test
