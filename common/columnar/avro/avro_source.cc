#include "common/columnar/avro/avro_source.h"

#include "common/columnar/avro/container.h"
#include "common/columnar/avro/record_fields.h"
#include "common/columnar/column_match.h"
#include "common/columnar/json/token_rows.h"

namespace tamp::avro {
namespace {

class AvroSource final : public RawSource {
 public:
  AvroSource(std::unique_ptr<Container> container, ColumnMatch match, DefinitionPtr table, size_t hidden_columns)
      : container_(std::move(container)),
        match_(std::move(match)),
        table_(std::move(table)),
        hidden_(hidden_columns),
        fields_(container_->record_type(), table_->schema, match_.positions),
        row_(table_->schema.fields.size()),
        rows_(row_.size()) {}

  Result<std::optional<RawBatch>> Next() override {
    while (!rows_.full()) {
      TAMP_ASSIGN(const bool found, container_->Next());
      if (!found) break;
      TAMP_TRY(AddRow());
    }
    if (rows_.rows() == 0) return std::nullopt;
    std::vector<ArrayPtr> columns(row_.size() + hidden_);
    for (size_t i = 0; i < row_.size(); ++i) {
      const std::optional<Form> form = fields_.FormOf(i);
      if (!form) continue;
      TAMP_ASSIGN(const ArrayPtr gathered, rows_.Column(i, GatheredAs(*form, table_->schema.fields[i])));
      TAMP_ASSIGN(columns[i], InForm(*form, gathered));
    }
    return rows_.Finish(std::move(columns));
  }

  double fraction_read() const override { return container_->fraction_read(); }
  std::vector<std::string> warnings() const override { return match_.warnings; }

 private:
  Status AddRow() {
    RecordFields::Taken taken;
    const Status read = fields_.Take(container_->bytes(), json::kLongestRecordBytes, rows_.arena(), row_, taken);
    if (!read.ok()) return {read.code(), fmt::format("{}, {}", container_->place(), read.message())};
    rows_.Add(row_, taken.text_bytes);
    if (!taken.problem.ok()) rows_.Refuse(taken.problem.message());
    return {};
  }

  std::unique_ptr<Container> container_;
  ColumnMatch match_;
  DefinitionPtr table_;
  size_t hidden_;
  RecordFields fields_;
  std::vector<json::Token> row_;
  json::TokenRows rows_;
};

}  // namespace

Result<std::unique_ptr<RawSource>> OpenSource(std::shared_ptr<FileReader> file, bool logical_types, DefinitionPtr table,
                                              size_t hidden_columns) {
  TAMP_ASSIGN(auto container, Container::Open(std::move(file), logical_types));
  TAMP_ASSIGN(ColumnMatch match, MatchColumns(container->record_type().names, table->schema));
  return std::make_unique<AvroSource>(std::move(container), std::move(match), std::move(table), hidden_columns);
}

}  // namespace tamp::avro
