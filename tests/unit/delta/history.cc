#include "tests/unit/delta/history.h"

#include "common/base/json.h"
#include "common/delta/statistics.h"
#include "common/model/key_ledger.h"
#include "tests/support/results.h"
#include "tests/support/tables.h"

namespace tamp::test {

Commit History::Next(const TableState& table) {
  Commit commit = Choose(table);
  commit.id = fmt::format("commit{}", table.version + 1);
  commit.time = March(1) + std::chrono::seconds(table.version);
  return commit;
}

VisibleRows History::Visible() const {
  VisibleRows visible;
  for (const auto& [name, rows] : current_) {
    for (int64_t position = 0; position < std::ssize(rows); ++position) {
      if (rows[position].live) visible[name + ".parquet"].insert(position);
    }
  }
  return visible;
}

Commit History::Choose(const TableState& table) {
  if (table.version < 0 || OneIn(12)) return Define();
  if (lineage_steps_ > 0 || OneIn(15)) return Replace(table);
  if (current_.empty() || !OneIn(3)) return Load(table, current_, "");
  return OneIn(3) ? Delete(table) : Compact();
}

Commit History::Define() {
  Json schema = Must(ParseJson(ClicksSchema({"page"}).document));
  schema["metricFieldSpecs"][0]["dataType"] = OneIn(2) ? "LONG" : "DOUBLE";
  return {.operation = Operation::kDefine,
          .definition = Must(DefineTable(Must(ParseSchema(schema)), ClicksConfig({}, R"({"upsertConfig": {}})")))};
}

Segment History::NewSegment(int64_t rows) {
  Segment segment = SegmentOf(fmt::format("s{}", names_++), March(1), March(1), rows);
  segment.statistics = delta::StoreStatistics({{"n", "long", 0, "1", std::to_string(names_)}});
  return segment;
}

Commit History::Load(const TableState& table, Segments& into, const std::string& set) {
  Commit commit{.operation = Operation::kLoad, .added = {NewSegment(1 + random_() % 6)}, .changes_rows = set.empty()};
  commit.set = set;
  if (!set.empty()) commit.uploaded_as = commit.added[0].uploaded_as = set;
  AssignRowIds(table, commit);
  const Segment& segment = commit.added[0];
  for (int64_t row = 0; row < segment.rows; ++row) into[segment.name].push_back({*segment.first_row_id + row});
  KeyChange& change = commit.keys[0] = {.created = segment.rows};
  for (auto& [name, rows] : into) {
    for (Row& row : rows) {
      if (!row.live || !OneIn(6)) continue;
      row.live = false;
      ++change.deleted;
      (name == segment.name && OneIn(2) ? change.deletes : change.superseded).Add(row.id);
    }
  }
  return commit;
}

// It keeps some hidden rows, as one does that loads have overtaken.
Commit History::Compact() {
  Commit commit{.operation = Operation::kRewrite};
  std::map<int64_t, Row> kept;
  for (const auto& [name, rows] : current_) {
    if (OneIn(2)) continue;
    commit.removed.push_back(name);
    for (const Row& row : rows) {
      if (row.live || OneIn(3)) kept[row.id] = row;
    }
  }
  for (const std::string& name : commit.removed) current_.erase(name);
  if (kept.empty()) return commit;
  Segment& output = commit.added.emplace_back(NewSegment(std::ssize(kept)));
  for (const auto& [id, row] : kept) {
    output.kept_ids.Add(id);
    current_[output.name].push_back(row);
  }
  return commit;
}

Commit History::Delete(const TableState& table) {
  const std::string name = std::next(current_.begin(), random_() % current_.size())->first;
  current_.erase(name);
  return {.operation = Operation::kDelete,
          .removed = {name},
          .changes_rows = true,
          .keys = SignalsOfRemoval(table, {name})};
}

// Stages, loads and switches, and then reverts half of the time.
Commit History::Replace(const TableState& table) {
  const int step = lineage_steps_++;
  if (step == 0) {
    lineage_ = fmt::format("entry{}", names_++);
    other_.clear();
    Commit stage{.operation = Operation::kStage, .set = lineage_, .replace_to = {lineage_}};
    for (const auto& [name, rows] : current_) stage.replace_from.push_back(name);
    return stage;
  }
  if (step == 1) return Load(table, other_, lineage_);
  std::swap(current_, other_);
  if (step == 3 || OneIn(2)) lineage_steps_ = 0;
  if (step == 3) return {.operation = Operation::kRevert, .changes_rows = true, .set = lineage_};
  return {.operation = Operation::kSwitch, .changes_rows = true, .set = lineage_, .replace_to = {lineage_}};
}

}  // namespace tamp::test
