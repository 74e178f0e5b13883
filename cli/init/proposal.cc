#include "cli/init/proposal.h"

#include "cli/init/names.h"
#include "common/columnar/column_match.h"
#include "common/columnar/value_text.h"

namespace tamp::init {
namespace {

// Why a load would refuse some row if this were the table's time.
std::optional<std::string> ObstacleToTime(const ChosenColumn& column, const ColumnFacts& facts, int64_t rows) {
  if (column.kind != FieldKind::kDateTime) {
    return column.note.empty() ? "its values are not all times in one format" : "it " + column.note;
  }
  if (facts.filled_rows < rows) return fmt::format("{} of {} rows lack it", rows - facts.filled_rows, rows);
  if (!column.micros.Within(EpochMs(kEarliestValidTime) * 1000, EpochMs(kLatestValidTime) * 1000)) {
    return "it has times outside 1971 to 2071";
  }
  return std::nullopt;
}

Result<const ChosenColumn*> ChooseTimeColumn(const Survey& survey, std::optional<size_t> wished, Proposal& proposal) {
  const auto rank = [](const ChosenColumn& column) {
    return std::pair(TimeNameRank(column.name), column.granularity != "1:DAYS");
  };
  const ChosenColumn* best = nullptr;
  std::vector<std::string> passed_over;
  for (size_t i = 0; i < proposal.columns.size(); ++i) {
    const ChosenColumn& column = proposal.columns[i];
    if (wished ? i != *wished : column.kind != FieldKind::kDateTime) continue;
    if (const auto obstacle = ObstacleToTime(column, survey.columns()[i].facts, survey.rows())) {
      passed_over.push_back(fmt::format("{} cannot be the table's time: {}", Quoted(column.name), *obstacle));
    } else if (best == nullptr || rank(column) > rank(*best)) {
      best = &column;
    }
  }
  if (wished && best == nullptr) return Invalid("{}", passed_over.front());
  std::vector<std::string>& notes = proposal.assumptions;
  notes.insert(notes.end(), passed_over.begin(), passed_over.end());
  if (!wished) {
    notes.push_back(best != nullptr
                        ? fmt::format("{} is the table's time; --time-column chooses another", Quoted(best->name))
                        : "The table has no time column; --time-column chooses one");
  }
  return best;
}

// Days, unless the rows are so thinly spread that this would make many small files.
std::string ChooseBucket(const Range& micros, int64_t rows) {
  constexpr int64_t kFewBuckets = 100;
  constexpr int64_t kEnoughRows = 100'000;
  const int64_t days = micros.min > micros.max ? 0 : (micros.max - micros.min) / 86'400'000'000;
  for (const int64_t length : {1, 30}) {
    if (days / length <= std::max(kFewBuckets, rows / kEnoughRows)) return fmt::format("{}d", length);
  }
  return "365d";
}

Result<size_t> FindColumn(const Survey& survey, const std::string& name) {
  const std::vector<SurveyedColumn>& columns = survey.columns();
  auto found = std::ranges::find(columns, name, &SurveyedColumn::name);
  if (found == columns.end()) {
    found =
        std::ranges::find(columns, LooseName(name), [](const SurveyedColumn& each) { return LooseName(each.name); });
  }
  if (found == columns.end()) return Invalid("the files have no column {} to be the table's time", Quoted(name));
  return static_cast<size_t>(found - columns.begin());
}

std::string JsonString(std::string_view text) {
  std::string quoted;
  AppendJsonString(text, quoted);
  return quoted;
}

std::string FieldText(const ChosenColumn& column) {
  std::string text = fmt::format(R"("name": {}, "dataType": "{}")", JsonString(column.name), DataTypeName(column.type));
  if (column.type == DataType::kBigDecimal) {
    text += fmt::format(R"(, "precision": {}, "scale": {})", column.precision, column.scale);
  }
  if (column.multi_value) text += R"(, "singleValueField": false)";
  if (column.kind == FieldKind::kDateTime) {
    text += fmt::format(R"(, "format": "{}", "granularity": "{}")", column.format, column.granularity);
  }
  return "    {" + text + "}";
}

}  // namespace

Result<Proposal> Propose(const Survey& survey, const Wishes& wishes) {
  if (survey.columns().empty()) return Invalid("the files have no columns");
  std::optional<size_t> wished;
  if (wishes.time_column) {
    TAMP_ASSIGN(wished, FindColumn(survey, *wishes.time_column));
  }
  Proposal proposal{.name = wishes.name};
  for (const SurveyedColumn& surveyed : survey.columns()) {
    const ColumnHints hints{.is_time = wished == proposal.columns.size(), .conventions = wishes.conventions};
    TAMP_ASSIGN(ChosenColumn column, ChooseColumn(surveyed, hints));
    if (!column.note.empty()) proposal.assumptions.push_back(fmt::format("{} {}", Quoted(column.name), column.note));
    if (surveyed.files < survey.files()) {
      proposal.assumptions.push_back(
          fmt::format("{} is in {} of {} files, such as {}, and is null in the rows of the others", Quoted(column.name),
                      surveyed.files, survey.files(), Quoted(surveyed.first_file)));
    }
    proposal.columns.push_back(std::move(column));
  }
  TAMP_ASSIGN(const ChosenColumn* time, ChooseTimeColumn(survey, wished, proposal));
  if (time != nullptr) proposal.time_column = time->name;
  proposal.bucket = ChooseBucket(time != nullptr ? time->micros : Range(), survey.rows());
  proposal.assumptions.push_back(
      fmt::format("Every row is kept for ever. Each hour, small files are joined{}; metrics are added up only if you "
                  "ask for a rollup",
                  time != nullptr ? " in buckets of " + proposal.bucket : ""));
  return proposal;
}

std::string SchemaText(const Proposal& proposal) {
  std::string text = "{\n  \"schemaName\": " + JsonString(proposal.name);
  for (const auto& [key, kind] :
       {std::pair{"dimensionFieldSpecs", FieldKind::kDimension}, std::pair{"metricFieldSpecs", FieldKind::kMetric},
        std::pair{"dateTimeFieldSpecs", FieldKind::kDateTime}}) {
    std::vector<std::string> fields;
    for (const ChosenColumn& column : proposal.columns) {
      if (column.kind == kind) fields.push_back(FieldText(column));
    }
    if (!fields.empty()) text += fmt::format(",\n  \"{}\": [\n{}\n  ]", key, Join(fields, ",\n"));
  }
  return text + "\n}\n";
}

std::string TableConfigText(const Proposal& proposal) {
  return fmt::format(R"({{
  "tableName": {0},
  "tableType": "OFFLINE",
  "segmentsConfig": {{{1}}},
  "tableIndexConfig": {{"nullHandlingEnabled": true}},
  "task": {{
    "taskTypeConfigsMap": {{
      "MergeRollupTask": {{
        "schedule": "0 0 * * * ?",
        "{2}.mergeType": "concat",
        "{2}.bucketTimePeriod": "{2}",
        "{2}.bufferTimePeriod": "1h",
        "{2}.maxNumParallelBuckets": "10"
      }}
    }}
  }}
}}
)",
                     JsonString(proposal.name),
                     proposal.time_column ? "\"timeColumnName\": " + JsonString(*proposal.time_column) : "",
                     proposal.bucket);
}

}  // namespace tamp::init
