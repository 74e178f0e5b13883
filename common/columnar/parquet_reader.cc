#include "common/columnar/parquet_reader.h"

#include <arrow/array/data.h>
#include <arrow/io/interfaces.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <arrow/util/int_util.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/schema.h>
#include <parquet/file_reader.h>
#include <parquet/metadata.h>

#include <algorithm>
#include <array>
#include <deque>

#include "common/columnar/arrow_file.h"
#include "common/columnar/arrow_status.h"
#include "common/columnar/flat_column.h"
#include "common/columnar/parquet_costs.h"
#include "common/columnar/parquet_int96.h"
#include "common/columnar/shelf.h"

namespace tamp {
namespace {

constexpr int64_t kMaxBatchRows = 65'536;
constexpr int64_t kBatchBytes = int64_t{4} << 20;

Status CheckMagic(const FileReader& file) {
  constexpr int64_t kSmallestFile = 12;
  if (file.size() == 0) return Invalid("not a Parquet file: it is empty");
  std::array<char, 4> head{};
  std::array<char, 4> tail{};
  if (file.size() >= 4) TAMP_TRY(file.ReadAt(0, head));
  if (file.size() >= kSmallestFile) TAMP_TRY(file.ReadAt(file.size() - 4, tail));
  const auto is = [](const std::array<char, 4>& bytes, std::string_view magic) {
    return std::ranges::equal(bytes, magic);
  };
  if (is(head, "PARE")) return Invalid("encrypted Parquet files are not supported");
  if (!is(head, "PAR1")) return Invalid("not a Parquet file: it does not begin with PAR1");
  if (!is(tail, "PAR1")) return Invalid("the Parquet file is truncated: its footer is missing");
  return {};
}

Status AsDamage(const Status& status) {
  return status.code() == Code::kInvalid ? status.In("the Parquet file is damaged or unsupported") : status;
}

// Arrow would build a dictionary for any other column by hashing every value.
bool IsDictionaryColumn(const parquet::FileMetaData& metadata, int leaf) {
  const parquet::ColumnDescriptor& column = *metadata.schema()->Column(leaf);
  if (column.physical_type() != parquet::Type::BYTE_ARRAY || column.max_repetition_level() > 0) return false;
  if (!metadata.schema()->GetColumnRoot(leaf)->is_primitive()) return false;
  if (!column.logical_type()->is_string() && !column.logical_type()->is_none()) return false;
  for (int group = 0; group < metadata.num_row_groups(); ++group) {
    const auto rows = metadata.RowGroup(group);
    if (rows->num_rows() > 0 && !HoldsOnlyCodes(*rows->ColumnChunk(leaf))) return false;
  }
  return true;
}

// Parquet hands dictionary codes on without looking at them.
Status CheckCodes(const arrow::ArrayData& column) {
  if (!column.dictionary) return {};
  arrow::ArraySpan codes(column);
  codes.type = static_cast<const arrow::DictionaryType&>(*column.type).index_type().get();
  return FromArrow(arrow::internal::CheckIndexBounds(codes, column.dictionary->length));
}

// Some writers leave the file's own total wrong, and every reader goes by the row groups.
Result<int64_t> CountRows(const parquet::FileMetaData& metadata) {
  int64_t total = 0;
  for (int group = 0; group < metadata.num_row_groups(); ++group) {
    const int64_t rows = metadata.RowGroup(group)->num_rows();
    if (rows < 0 || __builtin_add_overflow(total, rows, &total)) return Invalid("a row count is impossible");
  }
  return total;
}

class RowGroupReader final : public ParquetReader {
 public:
  explicit RowGroupReader(ReadRoom room) : room_(std::move(room)), shelf_(room_.scratch_dir, 0, 0) {}

  Status Open(std::shared_ptr<FileReader> file, const std::function<bool(const std::string&)>& wanted) {
    parquet::ReaderProperties properties;
    properties.enable_buffered_stream();
    properties.set_buffer_size(kReadBufferBytes);
    properties.set_page_checksum_verification(true);
    auto parquet = parquet::ParquetFileReader::Open(AsArrowFile(std::move(file)), properties);
    metadata_ = parquet->metadata();

    parquet::ArrowReaderProperties options(/*use_threads=*/false);
    options.set_pre_buffer(false);
    for (int leaf = 0; leaf < metadata_->num_columns(); ++leaf) {
      if (!wanted(metadata_->schema()->GetColumnRoot(leaf)->name())) continue;
      leaves_.push_back(leaf);
      options.set_read_dictionary(leaf, IsDictionaryColumn(*metadata_, leaf));
    }
    TAMP_ASSIGN(int96_, SurveyInt96(*parquet, leaves_));
    options.set_coerce_int96_timestamp_unit(int96_.unit());
    TAMP_ASSIGN(file_,
                FromArrow(parquet::arrow::FileReader::Make(arrow::default_memory_pool(), std::move(parquet), options)));

    TAMP_ASSIGN(const std::vector<int> chosen, FromArrow(file_->manifest().GetFieldIndices(leaves_)));
    arrow::FieldVector fields;
    for (const int index : chosen) fields.push_back(file_->manifest().schema_fields[index].field);
    schema_ = arrow::schema(std::move(fields));
    for (const int index : chosen) leaf_of_field_.push_back(file_->manifest().schema_fields[index].column_index);
    TAMP_ASSIGN(rows_, CountRows(*metadata_));
    return {};
  }

  std::shared_ptr<arrow::Schema> schema() const override { return schema_; }
  int64_t rows() const override { return rows_; }
  std::vector<std::string> warnings() const override { return int96_.Warnings(); }
  void ChooseRowGroups(std::function<bool(int64_t, int64_t)> wanted) override { wants_group_ = std::move(wanted); }
  int64_t position() const override { return group_end_ - rows_left_in_group_; }

  Result<BatchPtr> Next() override {
    Result<BatchPtr> batch = Guarded([this] { return ReadBatch(); });
    return batch.ok() ? batch : AsDamage(batch.status());
  }

 private:
  Result<BatchPtr> ReadBatch() {
    while (rows_left_in_group_ == 0) {
      batches_.reset();
      flat_.clear();
      if (next_group_ == metadata_->num_row_groups()) return BatchPtr();
      TAMP_TRY(OpenRowGroup(next_group_++));
    }
    TAMP_ASSIGN(BatchPtr batch, shelved_.empty() ? DecodeAll() : Unshelve());
    rows_left_in_group_ -= batch->num_rows();
    return batch;
  }

  Result<BatchPtr> DecodeAll() {
    TAMP_ASSIGN(const BatchPtr others, batches_ ? Decode(rows_left_in_group_) : BatchPtr());
    const int64_t rows = others ? others->num_rows() : std::min(rows_left_in_group_, file_->properties().batch_size());
    arrow::ArrayVector columns;
    int next_other = 0;
    for (const auto& flat : flat_) columns.push_back(flat ? flat->Read(rows) : others->column(next_other++));
    return arrow::RecordBatch::Make(schema_, rows, std::move(columns));
  }

  // Leaves to Arrow's reader the columns that are not flat.
  Status OpenAllColumns(int index, parquet::RowGroupReader& group) {
    std::vector<int> others = leaves_;
    for (int field = 0; field < schema_->num_fields(); ++field) {
      const int leaf = leaf_of_field_[field];
      if (flat_.emplace_back(leaf < 0 ? nullptr : FlatColumn::Open(group, leaf, schema_->field(field)->type())))
        std::erase(others, leaf);
    }
    if (others.empty()) return {};
    TAMP_ASSIGN(batches_, FromArrow(file_->GetRecordBatchReader({index}, others)));
    return {};
  }

  Result<BatchPtr> Decode(int64_t rows_left) {
    TAMP_ASSIGN(BatchPtr batch, FromArrow(batches_->Next()));
    if (!batch || batch->num_rows() > rows_left) {
      return Invalid("row group {} does not hold the number of rows that the footer states", next_group_ - 1);
    }
    TAMP_TRY(FromArrow(batch->Validate()));
    for (const auto& column : batch->column_data()) TAMP_TRY(CheckCodes(*column));
    return batch;
  }

  // Each row group has its own dictionaries, so no batch spans two.
  Status OpenRowGroup(int index) {
    const int64_t rows = metadata_->RowGroup(index)->num_rows();
    group_end_ += rows;
    if (rows == 0 || (wants_group_ && !wants_group_(group_end_ - rows, rows))) return {};
    rows_left_in_group_ = rows;
    const auto group = file_->parquet_reader()->RowGroup(index);
    double bytes = 1;
    for (const int leaf : leaves_) bytes += DecodedBytes(*group, leaf, file_->properties().read_dictionary(leaf));
    const double rows_that_fit = kBatchBytes / bytes * static_cast<double>(rows_left_in_group_);
    file_->set_batch_size(static_cast<int64_t>(std::clamp<double>(rows_that_fit, 1, kMaxBatchRows)));

    const std::vector<std::vector<int>> passes = PlanPasses(*group);
    shelved_.clear();
    if (passes.size() == 1) return OpenAllColumns(index, *group);
    for (const std::vector<int>& leaves : passes) {
      TAMP_ASSIGN(batches_, FromArrow(file_->GetRecordBatchReader({index}, leaves)));
      TAMP_TRY(ShelvePass());
    }
    return {};
  }

  // Divides the leaves into sets that can be open at once. Those of one nested column stay together.
  std::vector<std::vector<int>> PlanPasses(const parquet::RowGroupReader& group) const {
    const parquet::SchemaDescriptor& schema = *metadata_->schema();
    std::vector<std::vector<int>> passes(1);
    double held = 0;
    for (const int leaf : leaves_) {
      const double bytes = OpenColumnBytes(group, leaf, file_->properties().read_dictionary(leaf));
      if (held + bytes > static_cast<double>(room_.bytes) && !passes.back().empty() &&
          schema.GetColumnRoot(leaf) != schema.GetColumnRoot(passes.back().back())) {
        passes.emplace_back();
        held = 0;
      }
      passes.back().push_back(leaf);
      held += bytes;
    }
    return passes;
  }

  Status ShelvePass() {
    std::deque<ShelvedRows>& parts = shelved_.emplace_back();
    for (int64_t left = rows_left_in_group_; left > 0; left -= parts.back().rows()) {
      if (room_.cancelled != nullptr && *room_.cancelled) return Cancelled("reading was cancelled");
      TAMP_ASSIGN(const BatchPtr batch, Decode(left));
      TAMP_ASSIGN(parts.emplace_back(), shelf_.Spill(*batch));
    }
    batches_.reset();
    return {};
  }

  // Joins the next rows of every pass.
  Result<BatchPtr> Unshelve() {
    int64_t rows = rows_left_in_group_;
    for (const auto& parts : shelved_) rows = std::min(rows, parts.front().rows());
    arrow::ArrayVector columns;
    for (auto& parts : shelved_) {
      ShelvedRows& part = parts.front();
      TAMP_ASSIGN(const BatchPtr some, part.Slice(0, rows).Load());
      columns.insert(columns.end(), some->columns().begin(), some->columns().end());
      part = part.Slice(rows, part.rows() - rows);
      if (part.rows() == 0) parts.pop_front();
    }
    return arrow::RecordBatch::Make(schema_, rows, std::move(columns));
  }

  ReadRoom room_;
  Shelf shelf_;
  std::vector<std::deque<ShelvedRows>> shelved_;  // By pass, where the row group takes several.
  std::shared_ptr<parquet::FileMetaData> metadata_;
  std::unique_ptr<parquet::arrow::FileReader> file_;
  std::unique_ptr<arrow::RecordBatchReader> batches_;
  std::shared_ptr<arrow::Schema> schema_;
  std::vector<int> leaves_;
  std::vector<int> leaf_of_field_;                 // Negative for a nested one.
  std::vector<std::unique_ptr<FlatColumn>> flat_;  // By field. Null for one that `batches_` has.
  Int96Survey int96_;
  int64_t rows_ = 0;
  std::function<bool(int64_t, int64_t)> wants_group_;
  int next_group_ = 0;
  int64_t group_end_ = 0;
  int64_t rows_left_in_group_ = 0;
};

}  // namespace

Result<std::unique_ptr<ParquetReader>> OpenParquet(std::shared_ptr<FileReader> file,
                                                   const std::function<bool(const std::string& column)>& wanted,
                                                   ReadRoom room) {
  InitializeArrow();
  TAMP_TRY(CheckMagic(*file));
  auto reader = std::make_unique<RowGroupReader>(std::move(room));
  TAMP_TRY(AsDamage(Guarded([&] { return reader->Open(std::move(file), wanted); })));
  return reader;
}

Result<ParquetOutline> OutlineParquet(std::shared_ptr<FileReader> file) {
  TAMP_TRY(CheckMagic(*file));
  return Guarded([&]() -> Result<ParquetOutline> {
    const auto metadata = parquet::ReadMetaData(AsArrowFile(std::move(file)));
    ParquetOutline outline;
    TAMP_ASSIGN(outline.rows, CountRows(*metadata));
    const parquet::schema::GroupNode& root = *metadata->schema()->group_node();
    for (int i = 0; i < root.field_count(); ++i) outline.columns.push_back(root.field(i)->name());
    return outline;
  });
}

}  // namespace tamp
