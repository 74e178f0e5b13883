#pragma once

#include <arrow/array/array_base.h>
#include <arrow/compute/type_fwd.h>

#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "common/columnar/batch.h"

// Columns in the course of an expression. A row's result never depends on the rows around it, although the Arrow type
// that carries it may: numbers are int64 if all are whole, double if none is, and otherwise their exact text.
namespace tamp::transform {

// What a value means, whatever its Arrow type. It follows from the expression and the schema alone.
enum class Sort : uint8_t {
  kNone,  // The literal NULL.
  kText,
  kNumber,
  kLoose,  // From a field that the schema lacks, or from JSON: text may stand for a number, a list or an object.
  kOther,  // The Arrow type tells.
};
Sort SortOf(const FieldSpec& field);

// Why a row has no value. It counts only if the value is used, so that CASE, AND and OR can guard against it.
using Faults = std::map<int64_t, std::string>;

struct Value {
  ArrayPtr array;  // One of length 1 stands for every row. It is null at each fault.
  Sort sort = Sort::kOther;
  Faults faults;

  int64_t Index(int64_t row) const { return array->length() == 1 ? 0 : row; }
  bool IsNull(int64_t row) const { return array->IsNull(Index(row)); }
  bool IsFaulty(int64_t row) const { return faults.contains(Index(row)); }
  arrow::Type::type type() const { return array->type_id(); }
};

using Cell = std::variant<std::monostate, bool, int64_t, double, std::string>;

// Bounds what one batch may make, since a small row can give a large result. The caller tries again with fewer rows.
class Budget {
 public:
  explicit Budget(int64_t bytes) : limit_(bytes) {}

  // TooLarge once it is used up.
  Status Spend(int64_t bytes);
  int64_t spent() const { return spent_; }

 private:
  int64_t limit_;
  int64_t spent_ = 0;
};

// About the memory that its rows take.
int64_t BytesOf(const Value& value);
int64_t RowsOf(std::span<const Value> values);
// Adds the faults of `from` to those of a value with `rows` rows.
void AddFaults(const Value& from, int64_t rows, Faults& to);
// Puts a null at each fault.
Result<Value> Settle(Value value);
Value WithContext(Value value, std::string_view context);

// A column as an operand: dictionaries are spelled out, and narrow integers widened.
Result<Value> Operand(Value column, Budget& budget);
Result<Value> Constant(const Cell& cell, Sort sort);

// The rows at `indices`, with their faults. A negative index gives a null.
Result<Value> Gather(const Value& value, const std::vector<int32_t>& indices, Budget& budget);
// With one entry for each of `rows` rows.
Result<Value> Spread(const Value& value, int64_t rows, Budget& budget);
// For each row, that of `options[choices[row]]`. Options of several types become text.
Result<Value> Choose(std::span<const Value> options, const std::vector<int32_t>& choices, Budget& budget);
// For each row, the first option that has a value or a fault.
Result<Value> Coalesce(std::span<const Value> options, Budget& budget);

// One of Arrow's compute functions. The result has the faults of all its arguments.
Result<Value> Compute(const std::string& function, std::span<const Value> arguments, Sort sort,
                      const arrow::compute::FunctionOptions* options = nullptr);

// For what Arrow has no function for, or none that fails row by row. `each` is not called where an argument is null,
// and an Invalid error from it is that row's fault. Its cells are of `type`.
Result<Value> MapRows(std::span<const Value> arguments, const std::shared_ptr<arrow::DataType>& type, Sort sort,
                      Budget& budget, const std::function<Result<Cell>(int64_t row)>& each);

}  // namespace tamp::transform
