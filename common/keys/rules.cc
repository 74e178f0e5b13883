#include "common/keys/rules.h"

#include <arrow/array/array_primitive.h>
#include <arrow/array/util.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "common/columnar/arrow_status.h"

namespace tamp::keys {
namespace {

bool IsReal(DataType type) { return type == DataType::kFloat || type == DataType::kDouble; }

Int128 PowerOfTen(int32_t exponent) {
  Int128 power = 1;
  while (exponent-- > 0) power *= 10;
  return power;
}

bool MeansDelete(Cell cell, const FieldSpec& field) {
  if (!cell) return false;
  if (field.type == DataType::kString) return cell == "1" || EqualsIgnoreCase(*cell, "true");
  if (IsReal(field.type)) return RealOf(*cell) == 1;
  return IntegerOf(*cell) == (field.type == DataType::kBigDecimal ? PowerOfTen(field.scale) : 1);
}

bool Fits(Int128 value, const FieldSpec& field) {
  if (field.type == DataType::kInt) return value == static_cast<int32_t>(value);
  if (field.type == DataType::kLong) return value == static_cast<int64_t>(value);
  const Int128 limit = PowerOfTen(field.precision);
  return -limit < value && value < limit;
}

Status AppendSum(std::string_view a, std::string_view b, const FieldSpec& field, std::string& cells) {
  if (IsReal(field.type)) {
    AppendReal(RealOf(a) + RealOf(b), field.type, cells);
    return {};
  }
  Int128 sum = 0;
  if (__builtin_add_overflow(IntegerOf(a), IntegerOf(b), &sum) || !Fits(sum, field)) {
    return Invalid("column {}: INCREMENT gives a sum that does not fit its type, {}", Quoted(field.name),
                   DataTypeName(field.type));
  }
  AppendInteger(sum, cells);
  return {};
}

std::string UnionOf(std::string_view a, std::string_view b, DataType type) {
  std::vector<Cell> elements;
  for (std::string_view list : {a, b}) {
    while (!list.empty()) elements.push_back(TakeCell(list));
  }
  std::ranges::sort(elements, [&](Cell x, Cell y) { return CompareCells(x, y, type) < 0; });
  std::string list;
  for (size_t i = 0; i < elements.size(); ++i) {
    if (i == 0 || CompareCells(elements[i - 1], elements[i], type) != 0) AppendCell(elements[i], list);
  }
  return list;
}

Status AppendMerged(Cell old, Cell next, PartialStrategy strategy, const FieldSpec& field, std::string& cells) {
  using enum PartialStrategy;
  if (strategy != kForceOverwrite && (!old || !next)) {
    AppendCell(old ? old : next, cells);
  } else if (strategy == kIncrement) {
    return AppendSum(*old, *next, field, cells);
  } else if (strategy == kMax || strategy == kMin) {
    AppendCell((CompareCells(old, next, field.type) > 0) == (strategy == kMax) ? old : next, cells);
  } else if (strategy == kAppend) {
    AppendCell(std::string(*old).append(*next), cells);
  } else if (strategy == kUnion) {
    AppendCell(UnionOf(*old, *next, field.type), cells);
  } else {
    AppendCell(strategy == kIgnore ? old : next, cells);
  }
  return {};
}

std::optional<double> NumberOf(std::string_view value, const FieldSpec& field) {
  switch (field.type) {
    case DataType::kFloat:
    case DataType::kDouble:
      return RealOf(value);
    case DataType::kInt:
    case DataType::kLong:
      return static_cast<double>(static_cast<int64_t>(IntegerOf(value)));
    case DataType::kTimestamp:
      return static_cast<double>(static_cast<int64_t>(IntegerOf(value))) / 1000;
    case DataType::kBigDecimal:
      return static_cast<double>(static_cast<long double>(IntegerOf(value)) /
                                 static_cast<long double>(PowerOfTen(field.scale)));
    default:
      return std::nullopt;
  }
}

}  // namespace

Rules::Rules(const TableDefinition& table, Carry carry) {
  const std::optional<UpsertConfig>& upsert = table.config.upsert;
  if (upsert) {
    for (const std::string& column : upsert->comparison_columns) fields_.push_back(*table.schema.Find(column));
    comparisons_ = fields_.size();
    strategies_.resize(comparisons_);
    if (upsert->delete_column) delete_field_ = *table.schema.Find(*upsert->delete_column);
    out_of_order_column_ = upsert->out_of_order_column;
    deleted_keys_ttl_ = upsert->deleted_keys_ttl;
    drops_losers_ = upsert->drop_out_of_order;
    merges_ = upsert->partial || comparisons_ > 1;
  }
  for (const FieldSpec& field : table.schema.fields) {
    schema_order_.push_back(field.name);
    if (upsert && upsert->Compares(field.name)) continue;
    const auto strategy = upsert ? upsert->StrategyFor(field.name, table.schema) : std::nullopt;
    if (!strategy && carry != Carry::kAll) continue;
    fields_.push_back(field);
    strategies_.push_back(strategy);
  }
}

RowVersions Rules::Read(const arrow::RecordBatch& batch) const {
  RowVersions rows{RowCells::Of(batch, fields_), std::vector<bool>(batch.num_rows())};
  if (!delete_field_) return rows;
  if (const auto flags = std::dynamic_pointer_cast<arrow::BooleanArray>(batch.GetColumnByName(delete_field_->name))) {
    for (int64_t row = 0; row < flags->length(); ++row) {
      if (flags->Value(row) && flags->IsValid(row)) rows.deletes[row] = true;
    }
    return rows;
  }
  const RowCells marks = RowCells::Of(batch, {&*delete_field_, 1});
  for (size_t row = 0; row < marks.size(); ++row) {
    std::string_view mark = marks[row];
    rows.deletes[row] = MeansDelete(TakeCell(mark), *delete_field_);
  }
  return rows;
}

Result<Verdict> Rules::Decide(const std::optional<RowVersion>& previous, RowVersion arriving,
                              std::string& merged) const {
  const bool was_live = previous && !previous->is_delete;
  if (arriving.erases && !was_live) return Verdict{.idle = true};
  if (previous && !arriving.erases && (comparisons_ == 0 || !Beats(arriving.cells, previous->cells))) return Verdict();
  Verdict verdict{.wins = true, .signal = static_cast<int8_t>(int{!arriving.is_delete} - int{was_live})};
  if (previous && (merges_ || arriving.erases)) {
    TAMP_TRY(Merge(*previous, arriving, merged));
    verdict.rewritten = merged != arriving.cells;
  }
  return verdict;
}

Verdict Rules::DecideRestored(const std::optional<RowVersion>& later, RowVersion restored) const {
  if (later && (comparisons_ == 0 || Beats(later->cells, restored.cells))) return {.idle = true};
  return {.wins = true, .signal = static_cast<int8_t>(int{!restored.is_delete} - int{later && !later->is_delete})};
}

bool Rules::Beats(std::string_view arriving, std::string_view previous) const {
  int values = 0;
  int on_its_value = 0;
  int column_by_column = 0;
  for (size_t i = 0; i < comparisons_; ++i) {
    const Cell next = TakeCell(arriving);
    const int order = CompareCells(next, TakeCell(previous), fields_[i].type);
    if (column_by_column == 0) column_by_column = order;
    if (!next) continue;
    ++values;
    on_its_value = order;
  }
  return (values == 1 ? on_its_value : column_by_column) >= 0;
}

Status Rules::Merge(RowVersion previous, RowVersion arriving, std::string& merged) const {
  merged.clear();
  const bool both_live = !previous.is_delete && !arriving.is_delete;
  for (size_t i = 0; i < fields_.size(); ++i) {
    PartialStrategy strategy = PartialStrategy::kForceOverwrite;
    if (i < comparisons_) strategy = arriving.erases ? PartialStrategy::kIgnore : PartialStrategy::kOverwrite;
    if (both_live) strategy = strategies_[i].value_or(strategy);
    TAMP_TRY(AppendMerged(TakeCell(previous.cells), TakeCell(arriving.cells), strategy, fields_[i], merged));
  }
  return {};
}

std::optional<double> Rules::ValueOf(std::string_view cells) const {
  if (comparisons_ != 1) return std::nullopt;
  const Cell cell = TakeCell(cells);
  const std::optional<double> value = cell ? NumberOf(*cell, fields_.front()) : std::nullopt;
  // A load refuses NaN, but a forced update may choose a column in which stored rows have it.
  if (!value || std::isnan(*value)) return std::nullopt;
  return std::clamp(*value + 0.0, std::numeric_limits<double>::lowest(), std::numeric_limits<double>::max());
}

std::optional<double> Rules::ExpiryLimit(std::optional<double> largest_value) const {
  if (deleted_keys_ttl_ <= 0 || !largest_value) return std::nullopt;
  // Past 2^53 the values have been rounded, which must not make a delete expire early.
  constexpr double kExactUntil = 0x1p53;
  const double slack = std::abs(*largest_value) > kExactUntil ? std::abs(*largest_value) * 0x1p-51 : 0;
  return *largest_value - deleted_keys_ttl_ - slack;
}

Result<BatchPtr> Rules::WinnersBatch(std::span<const std::string_view> rows) const {
  TAMP_CHECK(fields_.size() == schema_order_.size());
  TAMP_ASSIGN(const std::vector<ArrayPtr> carried, ColumnsOfCells(rows, fields_));
  arrow::FieldVector fields;
  arrow::ArrayVector columns;
  for (const std::string& name : schema_order_) {
    columns.push_back(carried[std::ranges::find(fields_, name, &FieldSpec::name) - fields_.begin()]);
    if (name == out_of_order_column_) {
      TAMP_ASSIGN(columns.back(), FromArrow(arrow::MakeArrayFromScalar(arrow::BooleanScalar(false), std::ssize(rows))));
    }
    fields.push_back(arrow::field(name, columns.back()->type()));
  }
  return arrow::RecordBatch::Make(arrow::schema(std::move(fields)), std::ssize(rows), std::move(columns));
}

}  // namespace tamp::keys
