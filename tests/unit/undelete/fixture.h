#pragma once

#include "common/catalog/records.h"
#include "common/model/key_ledger.h"
#include "tests/support/results.h"
#include "tests/support/tables.h"

namespace tamp::test {

using Keys = std::vector<std::string>;

// The table `clicks`, changed by commits alone.
class RemovalTest : public testing::Test {
 protected:
  static constexpr const char* kUpsert = R"({"upsertConfig": {}})";

  RemovalTest() { Define(); }

  void Append(Commit commit) {
    commit.time = now;
    Must(Apply(table, commit));
  }

  void Define(const std::string& patch = "{}", const Keys& primary_key = {}) {
    Append({.operation = Operation::kDefine,
            .definition = Must(DefineTable(ClicksSchema(primary_key), ClicksConfig({}, patch)))});
  }

  // Ten rows, of keys that are new.
  void Load(const std::string& name, int day = 9) { Add(SegmentOf(name, March(day), March(day, 1))); }

  // Gives the key that it will have once removed.
  std::string Upload(const std::string& name, const std::string& uploaded_as, int day = 9,
                     const std::string& set = "") {
    Segment segment = SegmentOf(name, March(day), March(day, 1));
    segment.file = fmt::format("{}-{}.parquet", name, table.version);
    segment.uploaded_as = uploaded_as;
    segment.created = now;
    Add(segment, set);
    return segment.file;
  }

  void Add(const Segment& segment, const std::string& set = "") {
    Commit commit{.operation = Operation::kLoad, .added = {segment}, .set = set};
    commit.uploaded_as = segment.uploaded_as;
    if (table.config().indexes_keys()) commit.keys[0].created = segment.rows;
    AssignRowIds(table, commit);
    Append(commit);
  }

  void Delete(const Keys& names) {
    Append({.operation = Operation::kDelete, .removed = names, .keys = SignalsOfRemoval(table, names)});
  }

  // With the one upload `id`, of that day.
  void Stage(const std::string& id, const Keys& from, int day) {
    Append({.operation = Operation::kStage, .set = id, .replace_from = from, .replace_to = {id}});
    Upload(id, id, day, id);
  }

  void Switch(const std::string& id) { Append({.operation = Operation::kSwitch, .set = id, .replace_to = {id}}); }

  Instant now = March(10);
  TableState table;
};

}  // namespace tamp::test
