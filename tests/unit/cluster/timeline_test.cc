#include "controller/timeline.h"

#include <gtest/gtest.h>

#include "tests/support/tables.h"

namespace tamp::test {
namespace {

using controller::Timeline;
using controller::TimelineMark;

TEST(TimelineTest, EachSegmentOfASmallTableIsAMarkOldestFirst) {
  TableState table;
  table.segments["a"] = SegmentOf("a", March(5), March(6));
  table.segments["b"] = SegmentOf("b", March(2), March(3));
  table.segments["twin"] = SegmentOf("twin", March(2), March(3));
  Segment& timeless = table.segments["c"] = SegmentOf("c", March(1), March(1));
  timeless.time.reset();
  timeless.created = March(9);

  std::vector<std::string> names;
  for (const TimelineMark& mark : Timeline(table, 4)) names.push_back(mark.name + (mark.dated_by_creation ? "?" : ""));
  EXPECT_EQ(Join(names, ","), "b,twin,a,c?");
  EXPECT_EQ(Timeline(table, 4).back().time.start, March(9));
}

TEST(TimelineTest, ALargeTableHasFewMarksWithTheSameTotals) {
  TableState table;
  for (int minute = 0; minute < 5000; ++minute) {
    const std::string name = std::to_string(minute);
    Segment& segment = table.segments[name] = SegmentOf(name, March(1, 0, minute), March(1, 0, minute + 1));
    segment.bytes = 100;
    if (minute % 5 == 0) segment.merge_level = "hour";
  }
  const std::vector<TimelineMark> marks = Timeline(table, 1000);
  EXPECT_LE(marks.size(), 300);
  int64_t merged = 0;
  int64_t bytes = 0;
  for (const TimelineMark& mark : marks) {
    merged += mark.merge_level ? mark.segments : 0;
    bytes += mark.bytes;
  }
  EXPECT_EQ(merged, 1000);
  EXPECT_EQ(bytes, 500'000);
}

}  // namespace
}  // namespace tamp::test
