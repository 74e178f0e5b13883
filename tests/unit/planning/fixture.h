#pragma once

#include <algorithm>
#include <list>

#include "plugins/merge_rollup/config.h"
#include "plugins/merge_rollup/generator.h"
#include "tests/support/results.h"
#include "tests/support/tables.h"

namespace tamp::test {

using Subtasks = std::vector<std::string>;  // Each reads "a,b".

// A table with daily buckets and a two-day buffer, at noon on 10 March.
class MergePlanTest : public testing::Test {
 protected:
  StringMap task{{"day.bucketTimePeriod", "1d"}, {"day.bufferTimePeriod", "2d"}};
  std::string patch = "{}";
  ClusterConfig cluster;
  Instant now = March(10, 12);
  TableState table;
  Plan plan;

  Segment& Add(const std::string& name, Instant start, Instant end) {
    return table.segments[name] = SegmentOf(name, start, end);
  }
  Segment& Add(const std::string& name, int day) { return Add(name, March(day, 1), March(day, 2)); }

  Subtasks Generate() {
    table.definition = ClicksTable(task, patch);
    std::vector<UnfinishedSubtask> unfinished;
    for (const SubtaskSpec& spec : queued_) unfinished.push_back({"Task_0", merge_rollup::kTaskType, &spec});
    plan = Must(merge_rollup::Generate({table, task, unfinished, cluster, now}));
    Subtasks subtasks;
    size_t accounted = plan.skipped.size();
    for (const SubtaskSpec& spec : plan.subtasks) {
      subtasks.push_back(Join(spec.segments, ","));
      accounted += spec.segments.size();
    }
    EXPECT_EQ(accounted, table.segments.size()) << "each segment is either planned or skipped, once";
    return subtasks;
  }

  void Queue() { queued_.insert(queued_.end(), plan.subtasks.begin(), plan.subtasks.end()); }
  void FailQueued() { queued_.clear(); }

  // Does to the metadata what the executor would: one output for each bucket, named "<inputs>@<n>".
  void Complete() {
    queued_.clear();
    for (const SubtaskSpec& spec : plan.subtasks) {
      const Millis bucket = Must(ParsePeriod(spec.configs.at("partitionBucketTimePeriod")));
      std::map<Instant, Segment> outputs;
      for (const std::string& name : spec.segments) {
        const Segment input = std::move(table.segments.extract(name).mapped());
        for (Instant start = FloorTo(input.time->start, bucket); start <= input.time->end; start += bucket) {
          const TimeRange part{std::max(start, input.time->start),
                               std::min(start + bucket - Millis(1), input.time->end)};
          const auto [output, is_new] = outputs.try_emplace(start, input);
          const TimeRange so_far = is_new ? part : *output->second.time;
          output->second.time = {std::min(so_far.start, part.start), std::max(so_far.end, part.end)};
        }
      }
      int count = 0;
      for (auto& [start, output] : outputs) {
        output.name = fmt::format("{}@{}", Join(spec.segments, "+"), ++count);
        output.merge_level = spec.configs.at("mergeLevel");
        table.segments[output.name] = output;
      }
    }
  }

  std::optional<Instant> Watermark(const std::string& level = "day") const {
    for (const SubtaskSpec& spec : plan.subtasks) {
      if (const auto ms = Lookup(spec.plugin_state, "watermarkMs_" + level)) return FromEpochMs(std::stoll(*ms));
    }
    return std::nullopt;
  }

  std::string Reason(const std::string& segment) const {
    const auto skip = std::ranges::find(plan.skipped, segment, &Skip::segment);
    return skip == plan.skipped.end() ? "planned" : skip->reason;
  }

 private:
  std::list<SubtaskSpec> queued_;
};

}  // namespace tamp::test
