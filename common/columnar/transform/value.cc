#include "common/columnar/transform/value.h"

#include <arrow/array/array_binary.h>
#include <arrow/array/array_dict.h>
#include <arrow/array/array_nested.h>
#include <arrow/array/builder_binary.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/array/concatenate.h>
#include <arrow/compute/exec.h>
#include <arrow/scalar.h>
#include <arrow/type_traits.h>

#include <algorithm>
#include <array>

#include "common/base/text.h"
#include "common/columnar/array_tools.h"
#include "common/columnar/arrow_status.h"
#include "common/columnar/transform/coerce.h"

namespace tamp::transform {
namespace {

int64_t RangeBytes(const arrow::Array& values, int64_t first, int64_t end);

template <typename Array>
int64_t TextBytes(const arrow::Array& values, int64_t first, int64_t end) {
  const auto& texts = static_cast<const Array&>(values);
  return texts.value_offset(end) - texts.value_offset(first);
}

template <typename Array>
int64_t ElementBytes(const arrow::Array& values, int64_t first, int64_t end) {
  const auto& lists = static_cast<const Array&>(values);
  return RangeBytes(*lists.values(), lists.value_offset(first), lists.value_offset(end));
}

// About what a copy of these rows takes.
int64_t RangeBytes(const arrow::Array& values, int64_t first, int64_t end) {
  if (first == end) return 0;
  const arrow::Type::type type = values.type_id();
  int64_t bytes = std::max(4, values.type()->byte_width()) * (end - first);
  if (arrow::is_binary_like(type)) return bytes + TextBytes<arrow::BinaryArray>(values, first, end);
  if (arrow::is_large_binary_like(type)) return bytes + TextBytes<arrow::LargeBinaryArray>(values, first, end);
  if (type == arrow::Type::LIST || type == arrow::Type::MAP)
    return bytes + ElementBytes<arrow::ListArray>(values, first, end);
  if (type == arrow::Type::LARGE_LIST) return bytes + ElementBytes<arrow::LargeListArray>(values, first, end);
  if (type != arrow::Type::STRUCT) return bytes;
  for (const ArrayPtr& field : static_cast<const arrow::StructArray&>(values).fields())
    bytes += RangeBytes(*field, first, end);
  return bytes;
}

Result<ArrayPtr> TakeOrNull(const ArrayPtr& values, const std::vector<int32_t>& indices) {
  arrow::Int32Builder builder;
  TAMP_TRY(FromArrow(builder.Reserve(std::ssize(indices))));
  for (const int32_t index : indices) index < 0 ? builder.UnsafeAppendNull() : builder.UnsafeAppend(index);
  TAMP_ASSIGN(const ArrayPtr taken, FinishArray(builder));
  return TakeValues(values, taken);
}

Sort CommonSort(std::span<const Value> values) {
  Sort sort = Sort::kNone;
  for (const Value& value : values) {
    if (value.sort != Sort::kNone) sort = sort == Sort::kNone || sort == value.sort ? value.sort : Sort::kLoose;
  }
  return sort;
}

std::shared_ptr<arrow::DataType> CommonType(std::span<const Value> values) {
  std::shared_ptr<arrow::DataType> type = arrow::null();
  for (const Value& value : values) {
    if (value.type() == arrow::Type::NA) continue;
    if (type->id() != arrow::Type::NA && !type->Equals(value.array->type())) return arrow::utf8();
    type = value.array->type();
  }
  return type;
}

arrow::Status AppendCell(const Cell& cell, arrow::ArrayBuilder& builder) {
  if (const auto* whole = std::get_if<int64_t>(&cell)) return static_cast<arrow::Int64Builder&>(builder).Append(*whole);
  if (const auto* real = std::get_if<double>(&cell)) return static_cast<arrow::DoubleBuilder&>(builder).Append(*real);
  if (const auto* truth = std::get_if<bool>(&cell)) return static_cast<arrow::BooleanBuilder&>(builder).Append(*truth);
  if (const auto* text = std::get_if<std::string>(&cell))
    return static_cast<arrow::StringBuilder&>(builder).Append(*text);
  return builder.AppendNull();
}

}  // namespace

Sort SortOf(const FieldSpec& field) {
  if (field.multi_value) return Sort::kOther;
  switch (field.type) {
    case DataType::kString:
    case DataType::kUuid:
      return Sort::kText;
    case DataType::kJson:
      return Sort::kLoose;
    case DataType::kBoolean:
    case DataType::kTimestamp:
    case DataType::kBytes:
      return Sort::kOther;
    default:
      return Sort::kNumber;
  }
}

Status Budget::Spend(int64_t bytes) {
  spent_ += std::min(bytes, limit_ + 1);
  return spent_ <= limit_ ? Status() : TooLarge("it would grow past {}", FormatSize(limit_));
}

int64_t BytesOf(const Value& value) { return RangeBytes(*value.array, 0, value.array->length()); }

int64_t RowsOf(std::span<const Value> values) {
  int64_t rows = 1;
  for (const Value& value : values) rows = std::max(rows, value.array->length());
  return rows;
}

void AddFaults(const Value& from, int64_t rows, Faults& to) {
  if (from.faults.empty()) return;
  if (from.array->length() == rows) return to.insert(from.faults.begin(), from.faults.end());
  for (int64_t row = 0; row < rows; ++row) to.try_emplace(row, from.faults.begin()->second);
}

Result<Value> Settle(Value value) {
  if (std::ranges::all_of(value.faults, [&](const auto& fault) { return value.IsNull(fault.first); })) return value;
  std::vector<int32_t> indices(value.array->length());
  for (int32_t row = 0; row < std::ssize(indices); ++row) indices[row] = value.IsFaulty(row) ? -1 : row;
  TAMP_ASSIGN(value.array, TakeOrNull(value.array, indices));
  return value;
}

Value WithContext(Value value, std::string_view context) {
  for (auto& [row, problem] : value.faults) problem = fmt::format("{}: {}", context, Prefix(problem, 1000));
  return value;
}

Result<Value> Operand(Value column, Budget& budget) {
  if (const auto* coded = dynamic_cast<const arrow::DictionaryArray*>(column.array.get())) {
    std::vector<int32_t> codes(coded->length());
    for (int64_t row = 0; row < coded->length(); ++row) {
      codes[row] = coded->IsNull(row) ? -1 : static_cast<int32_t>(coded->GetValueIndex(row));
    }
    TAMP_ASSIGN(const Value dense, Gather({coded->dictionary()}, codes, budget));
    column.array = dense.array;
  }
  if (arrow::is_integer(column.type()) && column.array->type()->byte_width() < 8) {
    TAMP_ASSIGN(column.array, CastArray(column.array, arrow::int64()));
  }
  return column;
}

Result<Value> Constant(const Cell& cell, Sort sort) {
  // In the order of a cell's alternatives.
  const std::array types{arrow::null(), arrow::boolean(), arrow::int64(), arrow::float64(), arrow::utf8()};
  TAMP_ASSIGN(const auto builder, FromArrow(arrow::MakeBuilder(types[cell.index()])));
  TAMP_TRY(FromArrow(AppendCell(cell, *builder)));
  TAMP_ASSIGN(ArrayPtr array, FinishArray(*builder));
  return Value{std::move(array), sort};
}

Result<Value> Gather(const Value& value, const std::vector<int32_t>& indices, Budget& budget) {
  Value gathered{.sort = value.sort};
  int64_t bytes = 0;
  for (const int32_t index : indices) bytes += index < 0 ? 4 : RangeBytes(*value.array, index, index + 1);
  TAMP_TRY(budget.Spend(bytes));
  for (size_t row = 0; !value.faults.empty() && row < indices.size(); ++row) {
    const auto fault = value.faults.find(indices[row]);
    if (fault == value.faults.end()) continue;
    TAMP_TRY(budget.Spend(std::ssize(fault->second)));
    gathered.faults.emplace(row, fault->second);
  }
  TAMP_ASSIGN(gathered.array, TakeOrNull(value.array, indices));
  return gathered;
}

Result<Value> Spread(const Value& value, int64_t rows, Budget& budget) {
  if (value.array->length() == rows) return value;
  return Gather(value, std::vector<int32_t>(rows), budget);
}

Result<Value> Choose(std::span<const Value> options, const std::vector<int32_t>& choices, Budget& budget) {
  const std::shared_ptr<arrow::DataType> type = CommonType(options);
  Value all{.sort = CommonSort(options)};
  arrow::ArrayVector parts;
  std::vector<int64_t> starts{0};
  for (Value option : options) {
    if (option.type() == arrow::Type::NA) {
      TAMP_ASSIGN(option.array, NullArray(type, option.array->length()));
    } else if (!option.array->type()->Equals(type)) {
      TAMP_ASSIGN(option, AsTexts(option, budget));
    }
    TAMP_TRY(budget.Spend(BytesOf(option)));
    for (auto& [row, problem] : option.faults) all.faults.emplace(starts.back() + row, std::move(problem));
    starts.push_back(starts.back() + option.array->length());
    parts.push_back(std::move(option.array));
  }
  TAMP_ASSIGN(all.array, FromArrow(arrow::Concatenate(parts)));
  std::vector<int32_t> indices(choices.size());
  for (int64_t row = 0; row < std::ssize(choices); ++row) {
    indices[row] = static_cast<int32_t>(starts[choices[row]] + options[choices[row]].Index(row));
  }
  return Gather(all, indices, budget);
}

Result<Value> Coalesce(std::span<const Value> options, Budget& budget) {
  if (options.size() == 1) return options.front();
  std::vector<int32_t> choices(RowsOf(options));
  for (int64_t row = 0; row < std::ssize(choices); ++row) {
    int32_t& choice = choices[row];
    while (choice + 1 < std::ssize(options) && options[choice].IsNull(row) && !options[choice].IsFaulty(row)) ++choice;
  }
  return Choose(options, choices, budget);
}

Result<Value> Compute(const std::string& function, std::span<const Value> arguments, Sort sort,
                      const arrow::compute::FunctionOptions* options) {
  const int64_t rows = RowsOf(arguments);
  Value result{.sort = sort};
  std::vector<arrow::Datum> data;
  for (const Value& argument : arguments) {
    AddFaults(argument, rows, result.faults);
    if (argument.array->length() == rows) {
      data.emplace_back(argument.array);
    } else {
      TAMP_ASSIGN(const auto scalar, FromArrow(argument.array->GetScalar(0)));
      data.emplace_back(scalar);
    }
  }
  TAMP_ASSIGN(const arrow::Datum datum, FromArrow(arrow::compute::CallFunction(function, data, options)));
  result.array = datum.make_array();
  return result;
}

Result<Value> MapRows(std::span<const Value> arguments, const std::shared_ptr<arrow::DataType>& type, Sort sort,
                      Budget& budget, const std::function<Result<Cell>(int64_t row)>& each) {
  const int64_t rows = RowsOf(arguments);
  Value result{.sort = sort};
  for (const Value& argument : arguments) AddFaults(argument, rows, result.faults);
  TAMP_ASSIGN(const auto builder, FromArrow(arrow::MakeBuilder(type)));
  TAMP_TRY(FromArrow(builder->Reserve(rows)));
  for (int64_t row = 0; row < rows; ++row) {
    const bool has_null = std::ranges::any_of(arguments, [&](const Value& argument) { return argument.IsNull(row); });
    Result<Cell> cell = has_null ? Result<Cell>(Cell()) : each(row);
    if (cell.status().code() == Code::kInvalid) {
      TAMP_TRY(budget.Spend(std::ssize(cell.status().message())));
      result.faults.try_emplace(row, cell.status().message());
      cell = Cell();
    }
    TAMP_TRY(cell);
    if (const auto* text = std::get_if<std::string>(&*cell)) TAMP_TRY(budget.Spend(std::ssize(*text)));
    if (const arrow::Status appended = AppendCell(*cell, *builder); !appended.ok()) return FromArrow(appended);
  }
  TAMP_ASSIGN(result.array, FinishArray(*builder));
  return result;
}

}  // namespace tamp::transform
