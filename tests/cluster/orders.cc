#include "tests/cluster/orders.h"

#include <arrow/record_batch.h>

#include "common/base/json.h"
#include "common/columnar/segment_reader.h"

namespace tamp::test {

void PrintTo(const Order& order, std::ostream* out) {
  *out << fmt::format("#{}: id {} version {} amount {}{}", order.serial, order.id, order.version.value_or(-1),
                      order.amount, order.gone ? " gone" : "");
}

DefinitionPtr OrdersTest::OrdersTable(const std::string& patch) {
  const Json schema = Must(ParseJson(R"({
    "schemaName": "orders", "primaryKeyColumns": ["id"],
    "dimensionFieldSpecs": [{"name": "id", "dataType": "LONG"}, {"name": "version", "dataType": "LONG"},
                            {"name": "gone", "dataType": "BOOLEAN"}, {"name": "serial", "dataType": "LONG"}],
    "metricFieldSpecs": [{"name": "amount", "dataType": "LONG"}],
    "dateTimeFieldSpecs": [{"name": "ts", "dataType": "LONG", "format": "EPOCH", "granularity": "MILLISECONDS"}]})"));
  Json config = Must(ParseJson(R"({
    "tableName": "orders", "tableType": "REALTIME",
    "segmentsConfig": {"timeColumnName": "ts", "replacedSegmentsRetentionPeriod": "0s"},
    "tableIndexConfig": {"nullHandlingEnabled": true, "segmentPartitionConfig": {"columnPartitionMap":
        {"id": {"functionName": "Modulo", "numPartitions": 3}}}},
    "upsertConfig": {"comparisonColumns": ["version"], "deleteRecordColumn": "gone"},
    "task": {"taskTypeConfigsMap": {
        "UpsertCompactionTask": {"bufferTimePeriod": "0d", "invalidRecordsThresholdCount": "1"},
        "UpsertCompactMergeTask": {"bufferTimePeriod": "0d", "tableMaxNumTasks": "3", "maxNumSegmentsPerTask": "4"}}}})"));
  config.merge_patch(Must(ParseJson(patch)));
  return Must(DefineTable(Must(ParseSchema(schema)), Must(ParseTableConfig(config))));
}

PendingLoad OrdersTest::StartPut(const Orders& rows, const std::string& key) {
  std::string csv = "id,version,amount,gone,serial,ts\n";
  for (const Order& row : rows) {
    csv += fmt::format("{},{},{},{},{},{}\n", row.id, row.version ? std::to_string(*row.version) : "", row.amount,
                       row.gone, row.serial, EpochMs(row.time));
  }
  return StartUpload(orders(), csv, key);
}

std::string OrdersTest::Start(const std::string& task_type, const std::optional<std::string>& minion_tag) {
  controller::ScheduleResult result =
      leader().scheduler.Schedule({.tables = {&orders()}, .task_type = task_type, .minion_tag = minion_tag});
  EXPECT_THAT(result.errors, testing::IsEmpty());
  return Join(result.tasks[task_type], ",");
}

void OrdersTest::RunTask(const std::string& task_type) {
  const std::string task = Start(task_type);
  if (task.empty()) return Settle();
  EXPECT_EQ(Finish(task), controller::TaskState::kCompleted) << SubtaskOf(task).info;
}

Orders ReadOrders(DeepStore& store, const TableState& table, const Segment& segment) {
  Orders rows;
  const auto reader = Must(OpenSegment(store, table.root, segment, table.definition));
  while (const BatchPtr batch = Must(reader->Next())) {
    for (int64_t i = 0; i < batch->num_rows(); ++i) {
      const auto number = [&](const char* column) { return std::stoll(Cell(*batch, column, i)); };
      rows.push_back({number("id"), ParseInteger(Cell(*batch, "version", i)), number("amount"),
                      Cell(*batch, "gone", i) == "true", number("serial"), FromEpochMs(number("ts"))});
    }
  }
  return rows;
}

Orders OrdersTest::Visible() {
  const TableState stored = StoredTable(kOrders);
  Orders visible;
  for (const auto& [name, segment] : stored.segments) {
    const RowIds hidden = HiddenPositions(segment, stored.keys);
    int64_t position = 0;
    for (const Order& row : RowsIn(stored, segment)) {
      if (!hidden.Contains(position++)) visible.push_back(row);
    }
  }
  std::ranges::sort(visible);
  return visible;
}

}  // namespace tamp::test
