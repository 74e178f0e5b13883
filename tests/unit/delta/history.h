#pragma once

#include <map>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "common/model/table_state.h"

namespace tamp::test {

// The positions that readers see, by file. A file with none is left out.
using VisibleRows = std::map<std::string, std::set<int64_t>>;

// Makes random commits to an upsert table, and keeps its own account of what they leave visible.
class History {
 public:
  explicit History(unsigned seed) : random_(seed) {}

  // `table` is the result of the commits so far.
  Commit Next(const TableState& table);
  VisibleRows Visible() const;

 private:
  struct Row {
    int64_t id = 0;
    bool live = true;
  };
  using Segments = std::map<std::string, std::vector<Row>>;

  Commit Choose(const TableState& table);
  Commit Define();
  Commit Load(const TableState& table, Segments& into, const std::string& set);
  Commit Compact();
  Commit Delete(const TableState& table);
  Commit Replace(const TableState& table);
  Segment NewSegment(int64_t rows);
  bool OneIn(unsigned count) { return random_() % count == 0; }

  std::mt19937 random_;
  Segments current_;
  Segments other_;         // The staged set, and after the switch the backup.
  std::string lineage_;    // The replacement that is under way.
  int lineage_steps_ = 0;  // That it has taken.
  int names_ = 0;
};

}  // namespace tamp::test
