#include "common/columnar/csv/layout.h"

#include <algorithm>
#include <set>
#include <tuple>

#include "common/columnar/column_match.h"
#include "common/columnar/csv/spelling.h"

namespace tamp::csv {
namespace {

constexpr std::string_view kCommonDelimiters = ",;\t|";
constexpr size_t kMostTitleRows = 30;
constexpr size_t kSampleRows = 5000;
constexpr size_t kShapeRows = 200;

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

// Drops the blank names at the end. One before them, as pandas leaves above its index, is named for its place.
void NameBlankColumns(std::vector<std::string>& names) {
  while (!names.empty() && names.back().empty()) names.pop_back();
  std::set<std::string> taken;
  for (const std::string& name : names) taken.insert(LooseName(name));
  for (size_t i = 0; i < names.size(); ++i) {
    if (names[i].empty() && !taken.contains(fmt::format("column{}", i + 1))) names[i] = fmt::format("column_{}", i + 1);
  }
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

bool IsNumberCell(std::string_view text) { return PlainNumber(text, '.') || PlainNumber(text, ','); }
bool IsDateCell(std::string_view text) {
  return IsoDate(text, DateOrder::kDayFirst) || IsoDate(text, DateOrder::kMonthFirst) || ParseIsoMicros(text);
}
bool IsValueCell(std::string_view text) { return IsNumberCell(text) || IsDateCell(text) || ParseBoolean(text); }

// Up to the last cell that is not empty.
size_t FilledWidth(const Record& record) {
  size_t width = record.cells.size();
  while (width > 0 && record.cells[width - 1].size == 0) --width;
  return width;
}

// How many of the rows below this one have its shape.
size_t RowsThatFit(const std::vector<SampleRow>& rows, size_t header) {
  const size_t width = FilledWidth(rows[header].record);
  return std::count_if(rows.begin() + header + 1, rows.end(), [&](const SampleRow& row) {
    return row.record.flaw == Record::Flaw::kNone && row.record.cells.size() >= width &&
           FilledWidth(row.record) <= width;
  });
}

// The first row whose shape most of those below it have, by FindHeader's rule for titles. Or else the very first.
size_t LikeliestHeaderRow(const std::vector<SampleRow>& rows) {
  size_t widest = 0;
  for (size_t i = 0; i < std::min(rows.size(), kMostTitleRows + 1); ++i) {
    if (rows[i].record.FilledCells() <= widest) continue;
    widest = rows[i].record.FilledCells();
    if (widest < 2 || (i > 0 && std::ranges::any_of(Names(rows[i].record), IsValueCell))) continue;
    if (2 * RowsThatFit(rows, i) > rows.size() - i - 1) return i;
  }
  return 0;
}

// With no names to look for, it goes by the shape of the rows.
std::optional<Header> GuessHeader(const Sample& sample, Position start, Syntax syntax, std::string_view delimiters) {
  std::optional<Header> best;
  std::tuple<bool, bool, int64_t, size_t> best_rank;
  for (const char delimiter : delimiters) {
    syntax.delimiter = delimiter;
    const std::vector<SampleRow> rows = sample.Rows(start, syntax, kShapeRows);
    if (rows.empty()) continue;
    const size_t at = LikeliestHeaderRow(rows);
    const size_t width = FilledWidth(rows[at].record);
    const std::tuple rank{width > 1, RowsThatFit(rows, at) == rows.size() - at - 1, -static_cast<int64_t>(at), width};
    if (best && rank <= best_rank) continue;
    best = Header{syntax, Names(rows[at].record), rows[at].end, at};
    best_rank = rank;
  }
  return best;
}

// `schema` is null where there is none yet.
Result<Header> ReadHeader(const Sample& sample, const Options& options, const Schema* schema) {
  const auto find = [&](const Sample& text, Position start, const Syntax& syntax, std::string_view delimiters) {
    return schema != nullptr ? FindHeader(text, start, syntax, delimiters, *schema)
                             : GuessHeader(text, start, syntax, delimiters);
  };
  Position start;
  std::string delimiters(kCommonDelimiters);
  if (const std::optional<char> stated = TakeSeparatorLine(sample.text, start)) delimiters = *stated;
  if (options.delimiter_given) delimiters = options.syntax.delimiter;
  if (!options.header) {
    std::optional<Header> header = find(sample, start, options.syntax, delimiters);
    if (header) return std::move(*header);
    return sample.whole ? Invalid("the file is empty")
                        : Invalid("it is neither Parquet nor CSV: it has no header line");
  }
  Syntax names_syntax = options.syntax;
  names_syntax.comment.reset();
  std::optional<Header> header = find({*options.header, true}, {}, names_syntax, delimiters + ",");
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
  TAMP_ASSIGN(Header header, ReadHeader(sample, options, &schema));
  if (header.known_names == 0 && text.substr(0, 1024).find('\0') != std::string_view::npos) {
    return Invalid("it holds binary data, and is neither Parquet nor CSV");
  }
  Layout layout{.syntax = header.syntax,
                .padded_columns = header.names.size(),
                .rows_offset = header.end.offset,
                .rows_line = header.end.line,
                .decimal_mark = options.decimal_mark,
                .date_order = options.date_order};
  NameBlankColumns(header.names);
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

Result<Outline> GuessOutline(std::string_view text, bool whole, const Options& options) {
  if (text.substr(0, 1024).find('\0') < text.find_first_of("\r\n")) {
    return Invalid("it holds binary data, and is neither Parquet nor CSV");
  }
  const Sample sample{text, whole};
  TAMP_ASSIGN(Header header, ReadHeader(sample, options, nullptr));
  if (const auto value = std::ranges::find_if(header.names, IsValueCell);
      value != header.names.end() && !options.header) {
    return Invalid(
        "its first row holds {}, so it seems to have no header: set recordReader.prop.header to the names of its {} "
        "columns",
        Quoted(*value), header.names.size());
  }
  Layout layout{
      .padded_columns = header.names.size(), .decimal_mark = options.decimal_mark, .date_order = options.date_order};
  NameBlankColumns(header.names);
  layout.columns = header.names.size();

  // The conventions are those that a load would find, were each column of numbers or of dates declared as such.
  const std::vector<SampleRow> rows = sample.Rows(header.end, header.syntax, kSampleRows);
  Schema typed;
  for (size_t i = 0; i < layout.columns; ++i) {
    const auto all = [&](bool (*fits)(std::string_view)) {
      return std::ranges::all_of(rows, [&](const SampleRow& row) {
        const std::string_view cell = i < row.record.cells.size() ? Trim(row.record.Text(i)) : "";
        return cell.empty() || cell == options.null_text || fits(cell);
      });
    };
    const DataType other = all(IsDateCell) ? DataType::kTimestamp : DataType::kString;
    typed.fields.push_back({.type = all(IsNumberCell) ? DataType::kDouble : other});
    layout.positions.emplace_back(i);
  }
  StudyRows(rows, typed, layout);
  return Outline{std::move(header.names), layout.decimal_mark, layout.date_order};
}

}  // namespace tamp::csv
