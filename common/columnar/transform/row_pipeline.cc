#include "common/columnar/transform/row_pipeline.h"

#include <arrow/array/array_primitive.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "common/base/text.h"
#include "common/columnar/array_tools.h"
#include "common/columnar/transform/coerce.h"
#include "common/columnar/transform/evaluator.h"
#include "common/columnar/transform/flatten.h"
#include "common/model/pipeline_config.h"

namespace tamp::transform {
namespace {

constexpr int64_t kMostRowsAtOnce = 65'536;
constexpr int64_t kBatchBudgetBytes = int64_t{8} << 20;
constexpr int64_t kRowBudgetBytes = int64_t{64} << 20;

Faults FaultsWithin(const BadValues& bad, int64_t first, int64_t count) {
  Faults faults;
  for (const BadValue& value : bad) {
    if (value.index >= first && value.index < first + count) faults.try_emplace(value.index - first, value.problem);
  }
  return faults;
}

// One run of the pipeline, over some rows of the input.
class Passage {
 public:
  Passage(const TableDefinition& table, const SourceFields& fields, const PipelineInput& input, Budget& budget)
      : table_(table), pipeline_(*table.pipeline), fields_(fields), input_(input), budget_(budget) {}

  Result<PipelineOutput> Run(int64_t first, int64_t count) {
    Slice(first, count);
    if (pipeline_.complex_types) {
      TAMP_ASSIGN(rows_, Flatten(rows_, fields_, table_, budget_));
    }
    for (const Transform& transform : pipeline_.transforms) {
      TAMP_TRY(Fill(transform).In("the transform of " + Quoted(transform.column)));
    }
    Value filter;
    if (pipeline_.filter) {
      TAMP_ASSIGN(filter, FilterValues().In("filterFunction"));
    }
    return Finish(filter, first, count);
  }

 private:
  int64_t size() const { return std::ssize(rows_.origin); }
  const FieldSpec* Declared(size_t column) const {
    return column < table_.schema.fields.size() ? &table_.schema.fields[column] : nullptr;
  }
  std::string Named(size_t column) const { return "column " + Quoted(fields_.reading->schema.fields[column].name); }

  void Slice(int64_t first, int64_t count) {
    for (size_t i = 0; i < fields_.fields.size(); ++i) {
      Value& column = rows_.columns.emplace_back(Value{.sort = Sort::kLoose});
      if (input_.raw.columns[i]) column.array = input_.raw.columns[i]->Slice(first, count);
      if (!input_.bad_values.empty()) column.faults = FaultsWithin(input_.bad_values[i], first, count);
    }
    rows_.origin.resize(count);
    std::iota(rows_.origin.begin(), rows_.origin.end(), 0);
    rows_.unreadable = FaultsWithin(input_.raw.malformed, first, count);
  }

  // A schema's column has its type here, so that an expression means the same for every format of file.
  Result<Value> Typed(size_t index) {
    Value column = rows_.columns[index];
    if (!column.array) {
      TAMP_ASSIGN(column, Constant({}, Sort::kLoose));
    }
    TAMP_ASSIGN(column, Operand(std::move(column), budget_));
    const FieldSpec* field = Declared(index);
    return field != nullptr ? Conformed(std::move(column), *field).In(Named(index)) : Settle(std::move(column));
  }

  Result<Value> ValueFor(const Expression& expression) {
    const ColumnLookup columns = [this](const std::string& name) -> Result<Value> {
      const size_t index = fields_.operands.at(name);
      if (const auto known = operands_.find(index); known != operands_.end()) return known->second;
      TAMP_ASSIGN(Value column, Typed(index));
      TAMP_ASSIGN(column, Operand(std::move(column), budget_));
      return operands_[index] = WithContext(std::move(column), Named(index));
    };
    return ValueOf(expression, columns, budget_);
  }

  Status Fill(const Transform& transform) {
    const size_t index = fields_.operands.at(transform.column);
    TAMP_ASSIGN(Value computed, ValueFor(transform.expression));
    if (const FieldSpec* field = Declared(index)) {
      TAMP_ASSIGN(computed, AsField(std::move(computed), *field, budget_));
    }
    const Sort sort = computed.sort;
    Value& column = rows_.columns[index];
    if (column.array && (column.array->null_count() < size() || !column.faults.empty())) {
      TAMP_ASSIGN(const Value given, Typed(index));
      TAMP_ASSIGN(computed, Coalesce(std::array{given, computed}, budget_));
    }
    TAMP_ASSIGN(column, Spread(computed, size(), budget_));
    column.sort = sort;
    return {};
  }

  Result<Value> FilterValues() {
    TAMP_ASSIGN(Value value, ValueFor(*pipeline_.filter));
    TAMP_ASSIGN(value, AsField(std::move(value), {.type = DataType::kBoolean}, budget_));
    TAMP_ASSIGN(value, Spread(value, size(), budget_));
    return WithContext(std::move(value), "filterFunction");
  }

  // The first thing that is wrong with each row.
  Faults FaultsOfColumns() const {
    Faults faults;
    for (size_t i = 0; i < table_.schema.fields.size(); ++i) {
      for (const auto& [row, problem] : rows_.columns[i].faults) {
        if (!faults.contains(row)) faults[row] = fmt::format("{}: {}", Named(i), problem);
      }
    }
    return faults;
  }

  Result<PipelineOutput> Finish(const Value& filter, int64_t first, int64_t count) {
    PipelineOutput output{.end = first + count};
    const Faults faults = FaultsOfColumns();
    const auto* truths = static_cast<const arrow::BooleanArray*>(filter.array.get());
    std::vector<int32_t> kept;
    for (int32_t row = 0; row < size(); ++row) {
      const auto origin = static_cast<int32_t>(first + rows_.origin[row]);
      const auto unreadable = rows_.unreadable.find(rows_.origin[row]);
      const bool filters = truths != nullptr && (input_.unfiltered.empty() || !input_.unfiltered[origin]);
      if (unreadable != rows_.unreadable.end()) {
        output.raw.malformed.push_back({std::ssize(kept), unreadable->second});
      } else if (filters && truths->IsValid(row) && truths->Value(row)) {
        output.filtered.push_back(origin);
        continue;
      } else if (filters && filter.IsFaulty(row)) {
        output.raw.malformed.push_back({std::ssize(kept), filter.faults.at(row)});
      } else if (const auto fault = faults.find(row); fault != faults.end()) {
        output.raw.malformed.push_back({std::ssize(kept), fault->second});
      }
      kept.push_back(row);
      output.origin.push_back(origin);
    }
    output.raw.rows = std::ssize(kept);
    const ArrayPtr indices = IndexArray(std::move(kept));
    for (size_t i = 0; i < table_.schema.fields.size(); ++i) {
      const ArrayPtr& column = rows_.columns[i].array;
      TAMP_ASSIGN(output.raw.columns.emplace_back(),
                  column && !output.filtered.empty() ? TakeValues(column, indices) : column);
    }
    for (size_t i = fields_.fields.size(); i < input_.raw.columns.size(); ++i) {
      const ArrayPtr& hidden = input_.raw.columns[i];
      TAMP_ASSIGN(output.raw.columns.emplace_back(), hidden ? TakeValues(hidden, IndexArray(output.origin)) : hidden);
    }
    return output;
  }

  const TableDefinition& table_;
  const PipelineConfig& pipeline_;
  const SourceFields& fields_;
  const PipelineInput& input_;
  Budget& budget_;
  Rows rows_;
  std::map<size_t, Value> operands_;  // No column is read before its transform has run.
};

// One row of nulls, which is refused.
Result<PipelineOutput> Overgrown(const TableDefinition& table, size_t hidden, int64_t row, const Status& cause) {
  PipelineOutput output{.raw = {.rows = 1, .malformed = {{0, "the row is too large: " + cause.message()}}},
                        .origin = {static_cast<int32_t>(row)},
                        .end = row + 1};
  for (const FieldSpec& field : table.schema.fields) {
    TAMP_ASSIGN(output.raw.columns.emplace_back(), NullArray(StorageType(field), 1));
  }
  output.raw.columns.resize(output.raw.columns.size() + hidden);
  return output;
}

}  // namespace

RowPipeline::RowPipeline(const TableDefinition& table)
    : table_(table), fields_(std::make_unique<SourceFields>(table)), most_rows_(kMostRowsAtOnce) {}
RowPipeline::~RowPipeline() = default;

const DefinitionPtr& RowPipeline::reading() const { return fields_->reading; }

Result<PipelineOutput> RowPipeline::Run(const PipelineInput& input, int64_t first) {
  while (true) {
    const int64_t count = std::min(most_rows_, input.raw.rows - first);
    Budget budget(count == 1 ? kRowBudgetBytes : kBatchBudgetBytes);
    Result<PipelineOutput> output = Passage(table_, *fields_, input, budget).Run(first, count);
    if (output.status().code() != Code::kTooLarge) {
      if (count == most_rows_ && budget.spent() < kBatchBudgetBytes / 3)
        most_rows_ = std::min(2 * count, kMostRowsAtOnce);
      return output;
    }
    if (count == 1) return Overgrown(table_, input.raw.columns.size() - fields_->fields.size(), first, output.status());
    most_rows_ = count / 2;
  }
}

std::vector<std::string> RowPipeline::Unfilled(const RawBatch& raw) const {
  std::vector<bool> present;
  present.reserve(raw.columns.size());
  for (const ArrayPtr& column : raw.columns) present.push_back(column != nullptr);
  std::vector<std::string> names;
  for (size_t i = 0; i < fields_->sources.size(); ++i) {
    const std::string& name = reading()->schema.fields[i].name;
    const bool computed = std::ranges::count(table_.pipeline->transforms, name, &Transform::column) > 0;
    if (!computed && !MayFill(i, *fields_, present)) names.push_back(name);
  }
  return names;
}

}  // namespace tamp::transform
