#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "common/keys/rules.h"

namespace tamp::keys {

// Rows to store, in the order of their ids within each partition.
struct ResolvedRows {
  BatchPtr batch;  // Conformed, and not empty.
  std::vector<int32_t> partitions;
  size_t origin = 0;  // As the notes of the batch that they arrived in give it.
};

// Collects what is to be stored of one arriving batch.
class StoredRowsBuilder {
 public:
  StoredRowsBuilder(BatchPtr batch, const TableDefinition& table, const Rules& rules, bool may_rewrite)
      : batch_(std::move(batch)), table_(table), rules_(rules), may_rewrite_(may_rewrite) {}

  // Rows come in ascending order. `cells` are the ones that it is stored with.
  void Add(int32_t row, int32_t partition, const Verdict& verdict, std::string_view cells);

  bool empty() const { return rows_.empty(); }
  int64_t cell_bytes() const { return std::ssize(cells_); }

  // The rows since the last call, of which there are some.
  Result<ResolvedRows> Take();

 private:
  Result<std::vector<ArrayPtr>> MergedColumns() const;

  BatchPtr batch_;
  const TableDefinition& table_;
  const Rules& rules_;
  bool may_rewrite_;
  std::vector<int32_t> rows_;
  std::vector<int32_t> partitions_;
  std::vector<bool> lost_;
  std::string cells_;  // These three are only for rows that may be rewritten.
  std::vector<size_t> cell_ends_;
  bool any_rewritten_ = false;
};

}  // namespace tamp::keys
