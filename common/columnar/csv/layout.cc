#include "common/columnar/csv/layout.h"

#include <algorithm>
#include <set>

#include "common/columnar/column_match.h"
#include "common/columnar/csv/spelling.h"

namespace tamp::csv {
namespace {

constexpr std::string_view kCommonDelimiters = ",;\t|";
constexpr size_t kMostTitleRows = 30;
constexpr size_t kSampleRows = 5000;

struct Position {
  size_t offset = 0;
  int64_t line = 1;
};

struct SampleRow {
  Record record;
  Position end;
};

struct Sample {
  std::string_view text;
  bool whole = false;

  // Leaves out comments and empty rows.
  std::vector<SampleRow> Rows(Position at, const Syntax& syntax, size_t most) const {
    std::vector<SampleRow> rows;
    Record record;
    while (at.offset < text.size() && rows.size() < most) {
      const size_t length = ScanRecord(text.substr(at.offset), whole, syntax, record);
      if (length == 0) break;
      at = {at.offset + length, at.line + record.line_breaks};
      if (record.FilledCells() > 0) rows.push_back({record, at});
    }
    return rows;
  }
};

struct Header {
  Syntax syntax;
  std::vector<std::string> names;
  Position end;
  size_t title_rows = 0;
  size_t known_names = 0;
};

std::vector<std::string> Names(const Record& record) {
  std::vector<std::string> names(record.cells.size());
  for (size_t i = 0; i < names.size(); ++i) names[i] = Trim(record.Text(i));
  return names;
}

// The row and the delimiter that give the most of the schema's names. A row can be passed over as a title only if it
// has fewer values than the header, so that no data is taken for one.
std::optional<Header> FindHeader(const Sample& sample, Position start, Syntax syntax, std::string_view delimiters,
                                 const Schema& schema) {
  std::set<std::string> known;
  for (const FieldSpec& field : schema.fields) known.insert(LooseName(field.name));
  std::optional<Header> best;
  for (const char delimiter : delimiters) {
    syntax.delimiter = delimiter;
    const std::vector<SampleRow> rows = sample.Rows(start, syntax, kMostTitleRows + 1);
    size_t widest = 0;
    for (size_t i = 0; i < rows.size(); ++i) {
      const Record& record = rows[i].record;
      if (record.FilledCells() <= widest) continue;
      widest = record.FilledCells();
      Header header{syntax, Names(record), rows[i].end, i};
      header.known_names =
          std::ranges::count_if(header.names, [&](const std::string& name) { return known.contains(LooseName(name)); });
      if (record.flaw != Record::Flaw::kNone) header.known_names = 0;
      // One name could be a value that happens to be spelled like a column.
      if (i > 0 && header.known_names < std::min<size_t>(2, known.size())) continue;
      if (!best || header.known_names > best->known_names) best = std::move(header);
    }
  }
  return best;
}

// Excel's first line `sep=;` names the delimiter.
std::optional<char> TakeSeparatorLine(std::string_view text, Position& start) {
  const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
  const bool quoted = line.size() == 7 && line.starts_with('"') && line.ends_with('"');
  const std::string_view hint = quoted ? line.substr(1, 5) : line;
  if (hint.size() != 5 || !EqualsIgnoreCase(hint.substr(0, 4), "sep=")) return std::nullopt;
  start.offset = line.size();  // Its line break then reads as an empty row.
  return hint.back();
}

Result<Header> ReadHeader(const Sample& sample, const Options& options, const Schema& schema) {
  Position start;
  std::string delimiters(kCommonDelimiters);
  if (const std::optional<char> stated = TakeSeparatorLine(sample.text, start)) delimiters = *stated;
  if (options.delimiter_given) delimiters = options.syntax.delimiter;
  if (!options.header) {
    std::optional<Header> header = FindHeader(sample, start, options.syntax, delimiters, schema);
    if (header) return std::move(*header);
    return sample.whole ? Invalid("the file is empty")
                        : Invalid("it is neither Parquet nor CSV: it has no header line");
  }
  Syntax names_syntax = options.syntax;
  names_syntax.comment.reset();
  std::optional<Header> header = FindHeader({*options.header, true}, {}, names_syntax, delimiters + ",", schema);
  if (!header) return Invalid("recordReader.prop.header names no column");
  const char delimiter = delimiters.size() == 1 ? delimiters[0] : header->syntax.delimiter;
  header->syntax = options.syntax;
  header->syntax.delimiter = delimiter;
  header->end = start;
  const std::vector<SampleRow> first = sample.Rows(start, header->syntax, 1);
  if (!first.empty() && (options.skip_header || Names(first[0].record) == header->names)) header->end = first[0].end;
  return std::move(*header);
}

// Settles a choice between two conventions once some value fits only one of them.
struct Evidence {
  bool for_first = false;
  bool for_second = false;

  void Add(bool fits_first, bool fits_second) {
    for_first = for_first || (fits_first && !fits_second);
    for_second = for_second || (fits_second && !fits_first);
  }
};

void FindConventions(const std::vector<SampleRow>& rows, const Schema& schema, Layout& layout) {
  Evidence point_or_comma;
  Evidence day_or_month;
  for (size_t i = 0; i < schema.fields.size(); ++i) {
    const FieldSpec& field = schema.fields[i];
    if (!layout.positions[i] || field.multi_value) continue;
    for (const SampleRow& row : rows) {
      if (row.record.cells.size() < layout.columns || row.record.cells.size() > layout.padded_columns) continue;
      const std::string_view text = Trim(row.record.Text(*layout.positions[i]));
      if (HoldsNumbers(field) && text.find_first_of(".,") != std::string_view::npos) {
        point_or_comma.Add(PlainNumber(text, '.').has_value(), PlainNumber(text, ',').has_value());
      } else if (HoldsTimes(field) && text.substr(0, 3).find_first_of("/- ") != std::string_view::npos) {
        day_or_month.Add(IsoDate(text, DateOrder::kDayFirst).has_value(),
                         IsoDate(text, DateOrder::kMonthFirst).has_value());
      }
    }
  }
  if (!layout.decimal_mark && point_or_comma.for_first != point_or_comma.for_second) {
    layout.decimal_mark = point_or_comma.for_first ? '.' : ',';
  }
  if (!layout.date_order && day_or_month.for_first != day_or_month.for_second) {
    layout.date_order = day_or_month.for_first ? DateOrder::kDayFirst : DateOrder::kMonthFirst;
  }
}

void StudyRows(const std::vector<SampleRow>& rows, const Schema& schema, Layout& layout) {
  if (rows.empty()) return;
  // If only some rows had an empty cell too many, a delimiter inside a value could have pushed it there.
  const size_t width = rows.front().record.cells.size();
  if (std::ranges::all_of(rows, [&](const SampleRow& row) { return row.record.cells.size() == width; }) &&
      (rows.size() > 1 || width <= layout.padded_columns)) {
    layout.padded_columns = std::max(layout.padded_columns, width);
  }
  // Some writers quote all text and leave a missing value bare. Only a quoted number shows that this is not one.
  bool has_numbers = false;
  for (size_t i = 0; i < schema.fields.size(); ++i) {
    has_numbers = has_numbers || (layout.positions[i] && HoldsNumbers(schema.fields[i]));
  }
  layout.always_quoted = has_numbers && std::ranges::all_of(rows, [](const SampleRow& row) {
                           return std::ranges::all_of(row.record.cells, &Record::Cell::quoted);
                         });
  FindConventions(rows, schema, layout);
}

}  // namespace

bool HoldsNumbers(const FieldSpec& field) {
  const bool numeric = field.type == DataType::kInt || field.type == DataType::kLong ||
                       field.type == DataType::kFloat || field.type == DataType::kDouble ||
                       field.type == DataType::kBigDecimal;
  return numeric && !field.multi_value;
}

bool HoldsTimes(const FieldSpec& field) {
  return !field.multi_value && (field.time_format || field.type == DataType::kTimestamp);
}

Result<Layout> FindLayout(std::string_view text, bool whole, const Options& options, const Schema& schema) {
  const Sample sample{text, whole};
  TAMP_ASSIGN(Header header, ReadHeader(sample, options, schema));
  if (header.known_names == 0 && text.substr(0, 1024).find('\0') != std::string_view::npos) {
    return Invalid("it holds binary data, and is neither Parquet nor CSV");
  }
  Layout layout{.syntax = header.syntax,
                .padded_columns = header.names.size(),
                .rows_offset = header.end.offset,
                .rows_line = header.end.line,
                .decimal_mark = options.decimal_mark,
                .date_order = options.date_order};
  while (!header.names.empty() && header.names.back().empty()) header.names.pop_back();
  layout.columns = header.names.size();
  Result<ColumnMatch> match = MatchColumns(header.names, schema);
  if (!match.ok() && header.known_names == 0) {
    return Invalid(
        "{}. It was read as CSV: set recordReader.prop.header if it has no header line, or "
        "recordReader.prop.delimiter for another separator",
        match.status().message());
  }
  TAMP_TRY(match);
  layout.positions = std::move(match->positions);
  layout.warnings = std::move(match->warnings);
  if (header.title_rows > 0) {
    layout.warnings.push_back(fmt::format("ignored the text above the header on line {}", header.end.line - 1));
  }
  StudyRows(sample.Rows(header.end, layout.syntax, kSampleRows), schema, layout);
  return layout;
}

}  // namespace tamp::csv
