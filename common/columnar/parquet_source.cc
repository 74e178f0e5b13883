#include "common/columnar/parquet_source.h"

#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <set>

#include "common/columnar/column_match.h"
#include "common/columnar/parquet_reader.h"

namespace tamp {
namespace {

class ParquetSource final : public RawSource {
 public:
  Status Open(const InputFile& input, const Schema& schema) {
    std::set<std::string> wanted;
    for (const FieldSpec& field : schema.fields) wanted.insert(LooseName(field.name));
    for (const std::string& name : input.hidden_columns) wanted.insert(LooseName(name));
    std::vector<std::string> unread;
    const auto is_wanted = [&](const std::string& column) {
      if (wanted.contains(LooseName(column))) return true;
      if (unread.empty() || unread.back() != column) unread.push_back(column);
      return false;
    };
    TAMP_ASSIGN(file_, OpenParquet(input.file, is_wanted, input.room));
    std::vector<std::string> names = file_->schema()->field_names();
    names.insert(names.end(), unread.begin(), unread.end());
    TAMP_ASSIGN(match_, MatchColumns(names, schema));
    for (std::string& warning : file_->warnings()) match_.warnings.push_back(std::move(warning));
    for (const std::string& name : unread) {
      if (!name.starts_with(kHiddenColumnPrefix)) continue;
      match_.warnings.push_back(
          fmt::format("ignored {}, in which a merge kept the times from before rounding", Quoted(name)));
    }
    for (const std::string& name : input.hidden_columns) {
      const int position = file_->schema()->GetFieldIndex(name);
      if (position >= 0 && file_->schema()->field(position)->type()->id() != arrow::Type::INT64) {
        return Invalid("the column {} is Tamp's own, and must hold 64-bit integers", Quoted(name));
      }
      match_.positions.push_back(position >= 0 ? std::optional<size_t>(position) : std::nullopt);
    }
    return {};
  }

  Result<std::optional<RawBatch>> Next() override {
    TAMP_ASSIGN(const BatchPtr batch, file_->Next());
    if (!batch) return std::nullopt;
    RawBatch raw{.rows = batch->num_rows()};
    for (const std::optional<size_t> position : match_.positions) {
      raw.columns.push_back(position ? batch->column(static_cast<int>(*position)) : nullptr);
    }
    rows_read_ += raw.rows;
    return raw;
  }

  double fraction_read() const override {
    return file_->rows() == 0 ? 1 : static_cast<double>(rows_read_) / static_cast<double>(file_->rows());
  }
  std::vector<std::string> warnings() const override { return match_.warnings; }

 private:
  std::unique_ptr<ParquetReader> file_;
  ColumnMatch match_;
  int64_t rows_read_ = 0;
};

}  // namespace

Result<std::unique_ptr<RawSource>> OpenParquetSource(const InputFile& input, const Schema& schema) {
  auto parquet = std::make_unique<ParquetSource>();
  TAMP_TRY(parquet->Open(input, schema));
  return parquet;
}

}  // namespace tamp
