#pragma once

#include <cstdint>
#include <optional>

#include "common/keys/entry_table.h"
#include "common/keys/rules.h"
#include "common/model/key_state.h"

namespace tamp::keys {

// What one load has so far done to one partition.
class PartitionLedger {
 public:
  explicit PartitionLedger(const PartitionKeys& before)
      : before_(before), first_row_id_(before.next_row_id()), next_row_id_(first_row_id_) {}

  int64_t next_row_id() const { return next_row_id_; }
  std::optional<double> largest_value() const { return std::max(before_.largest_value, change_.largest_value); }

  // Gives an entry from the index its standing. One whose row is no longer valid is left with no row.
  void Vet(Entry& entry) const {
    if (entry.row_id == Entry::kNoRow) return;
    if (entry.row_id >= first_row_id_) {
      entry.is_delete = change_.deletes.Contains(entry.row_id);
    } else if (before_.stored.Contains(entry.row_id) && !before_.superseded.Contains(entry.row_id)) {
      entry.is_delete = before_.deletes.Contains(entry.row_id);
    } else {
      entry.row_id = Entry::kNoRow;
    }
  }

  // Gives a stored row its id. If it has won, it becomes the key's entry.
  void Record(const Verdict& verdict, RowVersion row, std::optional<double> value, Entry& entry) {
    const int64_t id = next_row_id_++;
    change_.largest_value = std::max(change_.largest_value, value);
    if (!verdict.wins) return change_.superseded.Add(id);
    if (entry.row_id != Entry::kNoRow) change_.superseded.Add(entry.row_id);
    if (row.is_delete) change_.deletes.Add(id);
    change_.created += verdict.signal > 0 ? 1 : 0;
    change_.deleted += verdict.signal < 0 ? 1 : 0;
    entry.row_id = id;
    entry.cells = row.cells;
    entry.is_delete = row.is_delete;
    entry.changed = true;
  }

  // Until the load ends, such a delete still keeps older rows out.
  void ExpireAtEnd(int64_t id) { expiring_.Add(id); }

  // Of `expired`, only the ids of winning deletes count.
  KeyChange Close(const RowIds& expired) && {
    change_.superseded |= (expiring_ | expired) & (before_.deletes | change_.deletes);
    change_.deletes -= change_.superseded;
    change_.largest_value = largest_value();
    return std::move(change_);
  }

 private:
  const PartitionKeys& before_;
  int64_t first_row_id_;
  int64_t next_row_id_;
  KeyChange change_;
  RowIds expiring_;
};

}  // namespace tamp::keys
