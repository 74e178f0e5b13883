#include "controller/rest/snapshot.h"

#include "common/base/json.h"
#include "common/catalog/layout.h"

namespace tamp::controller {
namespace {

// Only what decides how stored rows are read. The whole config could give away the values of its variables.
Json ReadSettingsOf(const TableConfig& config) {
  Json segments = Json::object();
  if (config.time_column) segments["timeColumnName"] = *config.time_column;
  return {{"tableName", config.name},
          {"tableType", TableTypeName(config.type)},
          {"segmentsConfig", segments},
          {"tableIndexConfig", {{"nullHandlingEnabled", config.null_handling}}}};
}

// Such as an upsert table's keys, which those settings do not show.
std::vector<std::string> ColumnsWithUnusedDefault(const TableDefinition& table) {
  std::vector<std::string> names;
  for (const FieldSpec& field : table.schema.fields) {
    if (field.default_null_value && !table.FillValue(field)) names.push_back(field.name);
  }
  return names;
}

Json SnapshotEntry(const DeepStore& store, const TableState& table, const Segment& segment, bool with_hidden_rows) {
  const std::optional<TimeRange>& time = segment.time;
  const int64_t live = StandingOf(segment, table.keys).live;
  Json entry;
  entry["name"] = segment.name;
  entry["uri"] = store.Uri(layout::Child(table.root, segment.file));
  entry["file"] = segment.file;
  entry["rows"] = segment.rows;
  entry["liveRows"] = live;
  if (with_hidden_rows && live < segment.rows) entry["hiddenRows"] = HiddenPositions(segment, table.keys).ToText();
  entry["bytes"] = segment.bytes;
  entry["checksum"] = std::to_string(segment.checksum);
  entry["startTimeMs"] = time ? Json(EpochMs(time->start)) : Json();
  entry["endTimeMs"] = time ? Json(EpochMs(time->end)) : Json();
  entry["partition"] = segment.partition ? Json(*segment.partition) : Json();
  entry["mergeLevel"] = segment.merge_level ? Json(*segment.merge_level) : Json();
  return entry;
}

}  // namespace

Json SnapshotOf(const DeepStore& store, const TableState& table, bool with_hidden_rows) {
  Json reply{{"version", table.version},
             {"location", store.Uri(table.root)},
             {"deepStore", store.Uri("")},
             {"root", table.root},
             {"tableConfig", ReadSettingsOf(table.config())},
             {"unfilledColumns", ColumnsWithUnusedDefault(*table.definition)},
             {"schema", Json::parse(table.definition->schema.document)}};
  std::multimap<std::optional<Instant>, const Segment*> oldest_first;
  for (const auto& [name, segment] : table.segments) {
    oldest_first.emplace(segment.time ? std::optional(segment.time->start) : std::nullopt, &segment);
  }
  Json& segments = reply["segments"] = Json::array();
  for (const auto& [start, segment] : oldest_first) {
    segments.push_back(SnapshotEntry(store, table, *segment, with_hidden_rows));
  }
  return reply;
}

}  // namespace tamp::controller
