#include <limits>

#include "common/base/json.h"
#include "common/catalog/layout.h"
#include "controller/leader.h"
#include "controller/rest/api.h"

namespace tamp::controller {
namespace {

using http::Request;

std::string UriOf(const Leader& leader, const TableState& table, const Segment& segment) {
  return leader.term.stores.deep->Uri(layout::Child(table.root, segment.file));
}

// Each partition column's own id, from the one number that a segment stores for all of them.
Json PartitionMetadata(const TableConfig& config, int32_t partition) {
  Json columns;
  for (auto column = config.partition_columns.rbegin(); column != config.partition_columns.rend(); ++column) {
    const int32_t count = column->function.partitions();
    columns[column->column] = {{"functionName", Split(column->function.canonical(), '/').front()},
                               {"numPartitions", count},
                               {"partitions", Json::array({partition % count})}};
    partition /= count;
  }
  return {{"columnPartitionMap", columns}};
}

Json Metadata(const Leader& leader, const TableState& table, const Segment& segment) {
  const std::string created = std::to_string(EpochMs(segment.created));
  StringMap map{{"segment.total.docs", std::to_string(segment.rows)},
                {"segment.crc", std::to_string(segment.checksum)},
                {"segment.creation.time", created},
                {"segment.push.time", created},
                {"segment.download.url", UriOf(leader, table, segment)},
                {"segment.size.in.bytes", std::to_string(segment.bytes)}};
  if (segment.time) {
    map["segment.start.time"] = std::to_string(EpochMs(segment.time->start));
    map["segment.end.time"] = std::to_string(EpochMs(segment.time->end));
    map["segment.time.unit"] = "MILLISECONDS";
  }
  // A stream gives its segments a partition even where no function does.
  const std::string scheme = table.config().PartitionScheme();
  if (segment.partition && !scheme.empty() && segment.partition_scheme == scheme) {
    map["segment.partition.metadata"] = DumpJson(PartitionMetadata(table.config(), *segment.partition));
  }
  if (table.config().type == TableType::kRealtime) map["segment.realtime.status"] = "UPLOADED";
  StringMap custom;
  if (segment.merge_level)
    custom = {{"MergeRollupTask.mergeLevel", *segment.merge_level}, {"MergeRollupTask.time", created}};
  for (const auto& [type, mark] : segment.marks) custom[type + ".time"] = std::to_string(EpochMs(mark.time));
  if (!custom.empty()) map["custom.map"] = DumpJson(custom);
  return map;
}

Result<Json> ListSegments(Leader& leader, const Request& request) {
  TAMP_ASSIGN(const auto tables, RequestedTables(leader, request));
  TAMP_ASSIGN(const int64_t from, request.QueryInteger("startTimestamp", std::numeric_limits<int64_t>::min()));
  TAMP_ASSIGN(const int64_t until, request.QueryInteger("endTimestamp", std::numeric_limits<int64_t>::max()));
  TAMP_ASSIGN(const bool inside_only, request.QueryFlag("excludeOverlapping", false));
  const auto in_window = [&](const TimeRange& time) {
    const int64_t start = EpochMs(time.start);
    const int64_t end = EpochMs(time.end);
    return inside_only ? start >= from && end < until : end >= from && start < until;
  };
  Json reply = Json::array();
  for (const TableState* table : tables) {
    Json& names = reply.emplace_back()[TableTypeName(table->config().type)] = Json::array();
    for (const auto& [name, segment] : table->segments) {
      if (!segment.time || in_window(*segment.time)) names.push_back(name);
    }
  }
  return reply;
}

Result<const TableState*> TableHoldingSegment(Leader& leader, const Request& request) {
  TAMP_ASSIGN(const auto tables, RequestedTables(leader, request));
  const std::string& name = request.params.at("segment");
  for (const TableState* table : tables) {
    if (table->segments.contains(name)) return table;
  }
  return NotFound("table {} has no segment {}", Quoted(request.params.at("name")), Quoted(name));
}

Result<Json> GetSegmentMetadata(Leader& leader, const Request& request) {
  TAMP_ASSIGN(const TableState* table, TableHoldingSegment(leader, request));
  return Metadata(leader, *table, table->segments.at(request.params.at("segment")));
}

Result<Json> GetAllMetadata(Leader& leader, const Request& request) {
  TAMP_ASSIGN(const auto tables, RequestedTables(leader, request));
  Json reply = Json::object();
  for (const TableState* table : tables) {
    for (const auto& [name, segment] : table->segments) reply[name] = Metadata(leader, *table, segment);
  }
  return reply;
}

Result<Json> DeleteSegment(Leader& leader, const Request& request) {
  TAMP_ASSIGN(const TableState* table, TableHoldingSegment(leader, request));
  TAMP_ASSIGN(const std::optional<Millis> retention, QueryPeriod(request, "retention"));
  TAMP_TRY(leader.admin.DeleteSegments(*table, {request.params.at("segment")}, retention));
  return StatusReply("Segment deleted");
}

Result<Json> DeleteSegments(Leader& leader, const Request& request) {
  TAMP_ASSIGN(const auto tables, RequestedTables(leader, request));
  TAMP_TRY(RequiredQuery(request, "type"));
  TAMP_ASSIGN(const std::optional<Millis> retention, QueryPeriod(request, "retention"));
  TAMP_TRY(RefuseOtherParameters(request, {"type", "retention", "segments"}));
  const TableState& table = *tables.front();
  std::vector<std::string> names = request.QueryAll("segments");
  if (names.empty()) {
    for (const auto& [name, segment] : table.segments) names.push_back(name);
  }
  const size_t count = names.size();
  TAMP_TRY(leader.admin.DeleteSegments(table, std::move(names), retention));
  return StatusReply(fmt::format("Deleted {} segment(s) from table {}", count, table.name()));
}

}  // namespace

void AddSegmentRoutes(const Api& api) {
  constexpr auto kStart = IntegerParameter("startTimestamp", "The start of a window, in epoch milliseconds");
  constexpr auto kEnd = IntegerParameter("endTimestamp", "The end of the window, which is not in it");
  constexpr auto kInside = FlagParameter("excludeOverlapping", "Only segments that lie wholly in the window");
  constexpr auto kSegments = http::RepeatedParameter("segments", "Which to delete. With none, all are deleted");
  api.Add({"GET", "/segments/{name}", "List a table's segments", {param::kName, param::kType, kStart, kEnd, kInside}},
          ListSegments);
  api.Add({"GET",
           "/segments/{name}/zkmetadata",
           "Get the metadata of all of a table's segments",
           {param::kName, param::kType}},
          GetAllMetadata);
  api.Add({"GET",
           "/segments/{name}/{segment}/metadata",
           "Get a segment's metadata",
           {param::kName, param::kSegment, param::kType}},
          GetSegmentMetadata);
  api.Add({"DELETE",
           "/segments/{name}",
           "Delete some or all of a table's segments",
           {param::kName, param::kType.Required(), kSegments, param::kRetention}},
          DeleteSegments);
  api.Add({"DELETE",
           "/segments/{name}/{segment}",
           "Delete a segment",
           {param::kName, param::kSegment, param::kType, param::kRetention}},
          DeleteSegment);
}

}  // namespace tamp::controller
