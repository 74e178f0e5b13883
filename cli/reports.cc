#include "cli/reports.h"

#include <algorithm>
#include <array>
#include <map>

#include "cli/output.h"
#include "common/base/json.h"
#include "common/base/time.h"

namespace tamp::cli {
namespace {

constexpr size_t kSegmentsShown = 3;
constexpr size_t kCausesShown = 3;

struct Counter {
  const char* key;
  const char* word;
};
constexpr std::array<Counter, 7> kCounters{{{"completed", "completed"},
                                            {"running", "running"},
                                            {"waiting", "waiting"},
                                            {"error", "failed"},
                                            {"timedOut", "timed out"},
                                            {"aborted", "aborted"},
                                            {"dropped", "dropped"}}};

// The columns of live rows and, where any of `items` has more than those, of stored rows.
class RowColumns {
 public:
  RowColumns(const Json& items, const char* live_key, const char* stored_key)
      : live_key_(live_key), stored_key_(stored_key) {
    for (const Json& item : items) differ_ |= NumberField(item, stored_key) > NumberField(item, live_key);
  }

  void AddTitles(std::vector<Column>& columns, int position) const {
    if (differ_) columns.insert(columns.begin() + position, {"STORED ROWS", true});
    columns.insert(columns.begin() + position, {differ_ ? "LIVE ROWS" : "ROWS", true});
  }

  void AddCells(std::vector<std::string>& row, int position, const Json& item) const {
    if (differ_) row.insert(row.begin() + position, CountField(item, stored_key_));
    row.insert(row.begin() + position, CountField(item, live_key_));
  }

 private:
  const char* live_key_;
  const char* stored_key_;
  bool differ_ = false;
};

std::string FormatPairs(const Rows& pairs) { return FormatTable({{}, {}}, pairs); }

std::string FormatColumns(const Json& schema) {
  Rows rows;
  for (const std::string kind : {"dimension", "metric", "dateTime"}) {
    for (const Json& spec : Field(schema, (kind + "FieldSpecs").c_str())) {
      const bool is_list = Field(spec, "singleValueField") == false;
      rows.push_back({TextField(spec, "name"), TextField(spec, "dataType") + (is_list ? "[]" : ""), kind,
                      TextField(spec, "format")});
    }
  }
  return FormatTable({{"COLUMN"}, {"TYPE"}, {"KIND"}, {"FORMAT"}}, rows);
}

std::string FormatTaskSettings(const Json& config) {
  Rows rows;
  for (const auto& type : Field(Field(config, "task"), "taskTypeConfigsMap").items()) {
    if (type.value().empty()) rows.push_back({type.key(), "", ""});
    for (const auto& setting : type.value().items()) {
      rows.push_back({type.key(), setting.key(), ScalarText(setting.value()).value_or("")});
    }
  }
  return rows.empty() ? "No task type is enabled.\n" : FormatTable({{"TASK TYPE"}, {"SETTING"}, {"VALUE"}}, rows);
}

// An indented line for each of the first few, or for all.
std::string Indented(const std::vector<std::string>& lines, bool whole) {
  const size_t shown = whole || lines.size() <= kSegmentsShown + 1 ? lines.size() : kSegmentsShown;
  std::string text;
  for (size_t i = 0; i < shown; ++i) text += fmt::format("  {}\n", Printable(lines[i]));
  if (shown < lines.size()) {
    text += fmt::format("  and {} more (--all lists them)\n", WithCommas(static_cast<int64_t>(lines.size() - shown)));
  }
  return text;
}

std::string FormatSkipped(const Json& skipped, bool whole) {
  std::map<std::pair<std::string, std::string>, std::vector<std::string>> groups;
  for (const Json& skip : skipped) {
    const std::string detail = TextField(skip, "detail");
    groups[{TextField(skip, "taskType"), TextField(skip, "reason")}].push_back(TextField(skip, "segment") +
                                                                               (detail.empty() ? "" : ": " + detail));
  }
  std::string text;
  for (const auto& [group, lines] : groups) {
    // No segment's name has a slash.
    const bool are_files = lines.front().starts_with("file:/") || lines.front().starts_with("s3:/");
    text += fmt::format("\n{} skips {} as {}\n{}", Printable(group.first),
                        Counted(std::ssize(lines), are_files ? "file" : "segment"), Printable(group.second),
                        Indented(lines, whole));
  }
  return text;
}

std::string FormatSpent(const Json& spent, bool whole) {
  std::map<std::string, std::vector<std::string>> by_type;
  for (const Json& entry : spent) by_type[TextField(entry, "taskType")].push_back(TextField(entry, "segment"));
  std::string text;
  for (const auto& [type, segments] : by_type) {
    text += fmt::format("\n{} removes {} whose rows are all superseded\n{}", Printable(type),
                        Counted(std::ssize(segments), "segment"), Indented(segments, whole));
  }
  return text;
}

std::vector<std::string> HoldsOf(const Json& task) {
  std::vector<std::string> holds;
  for (const Json& subtask : Field(task, "subtaskInfos")) {
    if (std::string hold = TextField(subtask, "held"); !hold.empty()) holds.push_back(std::move(hold));
  }
  return holds;
}

}  // namespace

const Json& Field(const Json& object, const char* key) {
  static const Json kNull;
  const auto found = object.find(key);
  return found == object.end() ? kNull : *found;
}

std::string TextField(const Json& object, const char* key) { return ScalarText(Field(object, key)).value_or(""); }

int64_t NumberField(const Json& object, const char* key) { return ParseInteger(TextField(object, key)).value_or(0); }

std::vector<std::string> TextListField(const Json& object, const char* key) {
  std::vector<std::string> texts;
  for (const Json& item : Field(object, key)) texts.push_back(ScalarText(item).value_or(""));
  return texts;
}

std::string TimeField(const Json& object, const char* key) {
  if (!Field(object, key).is_number_integer()) return "";
  std::string text = FormatIso(FromEpochMs(NumberField(object, key)));
  if (text.ends_with(".000Z")) text.erase(text.size() - 5, 4);
  return text;
}

std::string CountField(const Json& object, const char* key) { return WithCommas(NumberField(object, key)); }

Json SummarizeTable(const std::string& name, const Json& snapshot) {
  int64_t rows = 0;
  int64_t stored_rows = 0;
  int64_t bytes = 0;
  Json start;
  Json end;
  for (const Json& segment : Field(snapshot, "segments")) {
    rows += NumberField(segment, "liveRows");
    stored_rows += NumberField(segment, "rows");
    bytes += NumberField(segment, "bytes");
    const Json& first = Field(segment, "startTimeMs");
    const Json& last = Field(segment, "endTimeMs");
    if (first.is_number() && (start.is_null() || first < start)) start = first;
    if (last.is_number() && (end.is_null() || end < last)) end = last;
  }
  Json summary;
  summary["name"] = name;
  summary["version"] = Field(snapshot, "version");
  summary["location"] = Field(snapshot, "location");
  summary["segments"] = Field(snapshot, "segments").size();
  summary["rows"] = rows;
  summary["storedRows"] = stored_rows;
  summary["bytes"] = bytes;
  summary["startTimeMs"] = start;
  summary["endTimeMs"] = end;
  return summary;
}

std::string FormatTableList(const Json& summaries) {
  const RowColumns counts(summaries, "rows", "storedRows");
  Rows rows;
  for (const Json& table : summaries) {
    rows.push_back({TextField(table, "name"), CountField(table, "segments"), FormatSize(NumberField(table, "bytes")),
                    TimeField(table, "startTimeMs"), TimeField(table, "endTimeMs")});
    counts.AddCells(rows.back(), 2, table);
  }
  if (rows.empty()) return "There are no tables. 'tamp table create' makes one.\n";
  std::vector<Column> columns{{"TABLE"}, {"SEGMENTS", true}, {"SIZE", true}, {"FROM"}, {"TO"}};
  counts.AddTitles(columns, 2);
  return FormatTable(columns, rows);
}

std::string FormatTableDetails(const Json& details) {
  const Json& config = Field(details, "tableConfig");
  const Json& segments = Field(config, "segmentsConfig");
  const std::string retention =
      TextField(segments, "retentionTimeValue") + " " + TextField(segments, "retentionTimeUnit");
  std::string rows = CountField(details, "rows");
  if (NumberField(details, "storedRows") > NumberField(details, "rows")) {
    rows += fmt::format(" live, of {} stored", CountField(details, "storedRows"));
  }
  Rows facts{
      {"Table", TextField(details, "name")},
      {"Version", TextField(details, "version")},
      {"Location", TextField(details, "location")},
      {"Segments", CountField(details, "segments")},
      {"Rows", rows},
      {"Size", FormatSize(NumberField(details, "bytes"))},
      {"Time column", TextField(segments, "timeColumnName")},
      {"From", TimeField(details, "startTimeMs")},
      {"To", TimeField(details, "endTimeMs")},
      {"Retention", std::string(Trim(retention))},
  };
  if (const Json& hold = Field(details, "hold"); Field(hold, "held") == true) {
    const std::string reason = TextField(hold, "reason");
    facts.push_back({"On hold", "since " + TimeField(hold, "sinceMs") + (reason.empty() ? "" : ": " + reason)});
  }
  return Join({FormatPairs(facts), FormatColumns(Field(details, "schema")), FormatTaskSettings(config)}, "\n");
}

std::string FormatSegments(const Json& segments) {
  const RowColumns counts(segments, "liveRows", "rows");
  Rows rows;
  for (const Json& segment : segments) {
    rows.push_back({TextField(segment, "name"), FormatSize(NumberField(segment, "bytes")),
                    TimeField(segment, "startTimeMs"), TimeField(segment, "endTimeMs"), TextField(segment, "partition"),
                    TextField(segment, "mergeLevel")});
    counts.AddCells(rows.back(), 1, segment);
  }
  if (rows.empty()) return "The table has no segments. 'tamp load' adds some.\n";
  std::vector<Column> columns{{"SEGMENT"}, {"SIZE", true}, {"FROM"}, {"TO"}, {"PARTITION", true}, {"LEVEL"}};
  counts.AddTitles(columns, 1);
  return FormatTable(columns, rows);
}

std::string FormatSubtaskCounts(const Json& task) {
  std::vector<std::string> parts;
  for (const Counter& counter : kCounters) {
    const int64_t count = NumberField(Field(task, "subtaskCount"), counter.key);
    if (count == 0) continue;
    const int64_t held = std::string_view(counter.key) == "waiting" ? std::ssize(HoldsOf(task)) : 0;
    parts.push_back(
        fmt::format("{} {}{}", WithCommas(count), counter.word, held > 0 ? " (" + WithCommas(held) + " held)" : ""));
  }
  return Join(parts, ", ");
}

std::string HoldOf(const Json& task) {
  const std::vector<std::string> holds = HoldsOf(task);
  return holds.empty() ? "" : holds.front();
}

std::string FormatTaskList(const Json& tasks) {
  std::vector<Column> columns{{"TASK"}, {"STATE"}, {"SCHEDULED"}, {"SUBTASKS"}};
  const bool any_held = std::any_of(tasks.begin(), tasks.end(), [](const Json& task) { return !HoldOf(task).empty(); });
  if (any_held) columns.push_back({"HELD BECAUSE"});
  Rows rows;
  for (const Json& task : tasks) {
    rows.push_back({TextField(task, "name"), TextField(task, "taskState"), TextField(task, "startTime"),
                    FormatSubtaskCounts(task)});
    if (any_held) rows.back().push_back(HoldOf(task));
  }
  return rows.empty() ? "There are no tasks.\n" : FormatTable(columns, rows);
}

std::string FormatTaskDetails(const Json& task) {
  const std::string name = TextField(task, "name");
  const std::string facts = FormatPairs({
      {"Task", name},
      {"State", TextField(task, "taskState")},
      {"Triggered by", TextField(task, "triggeredBy")},
      {"Scheduled", TextField(task, "startTime")},
      {"Finished", TextField(task, "finishTime")},
      {"Subtasks", FormatSubtaskCounts(task)},
  });
  Rows rows;
  for (const Json& subtask : Field(task, "subtaskInfos")) {
    const std::string id = TextField(subtask, "taskId");
    const std::string state = subtask.contains("parked") ? "PARKED" : TextField(subtask, "state");
    rows.push_back({id.starts_with(name + "_") ? id.substr(name.size() + 1) : id,
                    TextField(Field(subtask, "taskConfig"), "tableName"), state.empty() ? "WAITING" : state,
                    TextField(subtask, "participant"), TextField(subtask, "info")});
  }
  return facts + "\n" + FormatTable({{"SUBTASK", true}, {"TABLE"}, {"STATE"}, {"MINION"}, {"INFO"}}, rows);
}

bool HasEnded(const Json& task) {
  const std::string state = TextField(task, "taskState");
  return state == "COMPLETED" || state == "FAILED" || state == "TIMED_OUT" || state == "ABORTED";
}

std::string FailureOf(const Json& task) {
  if (TextField(task, "taskState") == "COMPLETED") return "";
  std::vector<std::string> causes;
  for (const Json& subtask : Field(task, "subtaskInfos")) {
    const std::string state = TextField(subtask, "state");
    const std::string cause = TextField(subtask, "info");
    if (state == "COMPLETED" || state == "DROPPED" || cause.empty()) continue;
    if (causes.size() < kCausesShown && std::ranges::find(causes, cause) == causes.end()) causes.push_back(cause);
  }
  return fmt::format("{} ended {}: {}", TextField(task, "name"), TextField(task, "taskState"),
                     causes.empty() ? "no cause was recorded" : Join(causes, "; "));
}

double SubtasksDone(const Json& task, const Json& progress) {
  const Json& counts = Field(task, "subtaskCount");
  auto done = static_cast<double>(NumberField(counts, "total") - NumberField(counts, "running") -
                                  NumberField(counts, "waiting"));
  for (const Json& subtask : Field(task, "subtaskInfos")) {
    const Json& entries = Field(progress, TextField(subtask, "taskId").c_str());
    if (TextField(subtask, "state") != "RUNNING" || !entries.is_array() || entries.empty()) continue;
    const auto total = static_cast<double>(NumberField(entries.back(), "total"));
    if (total > 0) done += std::clamp(static_cast<double>(NumberField(entries.back(), "done")) / total, 0.0, 1.0);
  }
  return done;
}

std::string FormatPlan(const Json& plan, bool whole) {
  std::string text;
  int number = 0;
  for (const Json& subtask : Field(plan, "subtasks")) {
    const std::vector<std::string> segments = TextListField(subtask, "segments");
    if (const std::vector<std::string> files = TextListField(subtask, "files"); !files.empty()) {
      text += fmt::format("Subtask {}: {} on {}\n{}", ++number, Printable(TextField(subtask, "taskType")),
                          Counted(std::ssize(files), "file"), Indented(files, whole));
      continue;
    }
    text += fmt::format("Subtask {}: {} on {}, {}\n{}", ++number, Printable(TextField(subtask, "taskType")),
                        Counted(static_cast<int64_t>(segments.size()), "segment"),
                        Counted(NumberField(subtask, "rows"), "row"), Indented(segments, whole));
  }
  const std::string spent = FormatSpent(Field(plan, "spent"), whole);
  if (number == 0) text = spent.empty() ? "Nothing would be scheduled.\n" : "No subtask would be scheduled.\n";
  text += spent;
  text += FormatSkipped(Field(plan, "skipped"), whole);
  for (const std::string& warning : TextListField(plan, "warnings")) {
    text += fmt::format("\nWarning: {}\n", Printable(warning));
  }
  return text;
}

}  // namespace tamp::cli
