#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/keys/cells.h"
#include "common/model/table_definition.h"

namespace tamp::keys {

// One row of a key.
struct RowVersion {
  std::string_view cells;  // Of `Rules::fields()`.
  bool is_delete = false;
  bool erases = false;  // An arriving delete with no comparison value of its own, such as a record with a null value.
};

// A batch's rows as the rules see them.
struct RowVersions {
  RowCells cells;
  std::vector<bool> deletes;

  RowVersion operator[](size_t row) const { return {cells[row], deletes[row]}; }
};

struct Verdict {
  bool wins = false;       // It becomes the key's valid row, a delete as much as any other.
  bool rewritten = false;  // It won, and is to be stored with the merged cells and not with its own.
  int8_t signal = 0;       // 1 if the key became live, -1 if it stopped being so.
  bool idle = false;       // It erases a key that is not live, or came back and lost, so it is not stored.
};

enum class Carry : uint8_t {
  kNeeded,  // What a later row may need: the comparison columns, and under PARTIAL those that are merged.
  kAll,     // Whole rows, so that winners can be written from their cells.
};

// What an upsert or dedup table makes of a row that arrives. Immutable, so threads may share one.
//
// The greatest comparison value wins, and the later row wins a tie. A row with no comparison value is a *baseline*,
// which beats only another baseline. Of several comparison columns, a row that has just one is compared on that one,
// and any other column by column, null lowest; a winner inherits those that it leaves null. Under PARTIAL a winner is
// merged with the previous row, unless either is a delete. In a dedup table the first row wins.
// A row that erases beats any live row and takes over its comparison values, so it keeps out only what that row did.
class Rules {
 public:
  explicit Rules(const TableDefinition& table, Carry carry = Carry::kNeeded);

  // The carried columns: the comparison columns, then the others in the schema's order.
  const std::vector<FieldSpec>& fields() const { return fields_; }

  // The batch is conformed, and has the carried columns and the delete column under their names.
  RowVersions Read(const arrow::RecordBatch& batch) const;

  // `previous` is the key's valid row, if it has one. `merged` is overwritten, and neither row may point into it.
  // An error is the arriving row's, which then changes nothing. It reads "column 'x': ...", for an overflow.
  Result<Verdict> Decide(const std::optional<RowVersion>& previous, RowVersion arriving, std::string& merged) const;

  // For a row that was written before the key's valid one, and has come back. It loses a tie, and is never merged.
  Verdict DecideRestored(const std::optional<RowVersion>& later, RowVersion restored) const;

  // Whether a row that loses on arrival is left out, and not stored as superseded.
  bool drops_losers() const { return drops_losers_; }
  // Whether `Decide` can ever rewrite a row that does not erase.
  bool merges() const { return merges_; }

  // The comparison value in the units of `deletedKeysTTL`, a TIMESTAMP being in milliseconds. It is finite. Absent for
  // a baseline, and unless the table has a single numeric comparison column.
  std::optional<double> ValueOf(std::string_view cells) const;
  // Winning deletes whose value is less than this have expired. Absent if none can.
  std::optional<double> ExpiryLimit(std::optional<double> largest_value) const;

  // With Carry::kAll: these winners as a conformed batch.
  Result<BatchPtr> WinnersBatch(std::span<const std::string_view> rows) const;

 private:
  bool Beats(std::string_view arriving, std::string_view previous) const;
  Status Merge(RowVersion previous, RowVersion arriving, std::string& merged) const;

  std::vector<FieldSpec> fields_;
  std::vector<std::optional<PartialStrategy>> strategies_;  // For each of `fields_`.
  std::vector<std::string> schema_order_;
  size_t comparisons_ = 0;  // None in a dedup table.
  std::optional<FieldSpec> delete_field_;
  std::optional<std::string> out_of_order_column_;
  double deleted_keys_ttl_ = 0;
  bool drops_losers_ = true;
  bool merges_ = false;
};

}  // namespace tamp::keys
