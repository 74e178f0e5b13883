#include "common/columnar/json/json_source.h"

#include <arrow/type.h>

#include <algorithm>
#include <set>

#include "common/columnar/array_tools.h"
#include "common/columnar/column_match.h"
#include "common/columnar/json/field_match.h"
#include "common/columnar/json/object_reader.h"
#include "common/columnar/json/token_rows.h"

namespace tamp::json {
namespace {

class JsonSource final : public RawSource {
 public:
  JsonSource(std::unique_ptr<csv::TextStream> stream, DefinitionPtr table, size_t hidden_columns)
      : reader_(std::move(stream)),
        table_(std::move(table)),
        hidden_(hidden_columns),
        matcher_(table_->schema),
        row_(table_->schema.fields.size()),
        rows_(row_.size()),
        spellings_(row_.size()) {}

  Result<std::optional<RawBatch>> Next() override {
    std::vector<int64_t> lines;
    while (!rows_.full()) {
      TAMP_ASSIGN(const bool found, reader_.Next(rows_.arena(), object_));
      if (!found) break;
      AddRow();
      lines.push_back(object_.line);
    }
    if (lines.empty()) return std::nullopt;
    has_rows_ = true;
    if (columns_seen_ == 0 && !unknown_names_.empty()) TAMP_TRY(MatchColumns(NamesSeen(), table_->schema));

    std::vector<ArrayPtr> columns(row_.size() + hidden_);
    for (size_t i = 0; i < row_.size(); ++i) {
      TAMP_ASSIGN(columns[i], Column(i));
    }
    RawBatch batch = rows_.Finish(std::move(columns));
    batch.lines = std::move(lines);
    return batch;
  }

  double fraction_read() const override { return reader_.stream().at_end() ? 1 : reader_.stream().fraction_read(); }

  std::vector<std::string> warnings() const override {
    if (!has_rows_) return {"it holds no records"};
    const Result<ColumnMatch> match = MatchColumns(NamesSeen(), table_->schema);
    std::vector<std::string> lines = match.ok() ? match->warnings : std::vector{match.status().message()};
    if (reader_.stream().guessed()) {
      lines.emplace_back("it is not UTF-8, and was read as Windows-1252 (recordReader.prop.encoding)");
    }
    return lines;
  }

 private:
  static constexpr size_t kMostUnknownNames = 1000;
  static constexpr size_t kLongestUnknownName = 200;

  void AddRow() {
    std::ranges::fill(row_, Token());
    unknown_.clear();
    if (const Status matched = matcher_.Match(object_.members, row_, unknown_); matched.ok()) {
      NoteNames();
    } else {
      object_.problem = matched.message();
    }
    rows_.Add(row_, object_.text.size() + (object_.problem ? object_.problem->size() : 0));
    if (object_.problem) rows_.Refuse(*object_.problem);
  }

  void NoteNames() {
    for (const std::string_view whole : unknown_) {
      const std::string_view name = Prefix(whole, kLongestUnknownName);
      if (unknown_names_.size() < kMostUnknownNames && !unknown_names_.contains(name)) unknown_names_.emplace(name);
    }
    for (size_t i = 0; columns_seen_ < row_.size() && i < row_.size(); ++i) {
      // Even a null that is written out has text.
      if (spellings_[i] || row_[i].text.data() == nullptr) continue;
      const auto is_its = [&](const Member& member) { return member.value.text.data() == row_[i].text.data(); };
      spellings_[i] = std::ranges::find_if(object_.members, is_its)->name;
      ++columns_seen_;
    }
  }

  std::vector<std::string> NamesSeen() const {
    std::set<std::string, std::less<>> names = unknown_names_;
    for (const std::optional<std::string>& spelling : spellings_) {
      if (spelling) names.insert(*spelling);
    }
    return {names.begin(), names.end()};
  }

  Result<ArrayPtr> Column(size_t index) {
    const FieldSpec& field = table_->schema.fields[index];
    if (spellings_[index]) return rows_.Column(index, field);
    // A file that lacks the time fails whole, but here later records may have it.
    return &field == table_->time_field() ? NullArray(arrow::null(), rows_.rows()) : ArrayPtr();
  }

  ObjectReader reader_;
  DefinitionPtr table_;
  size_t hidden_;
  FieldMatcher matcher_;

  FileObject object_;
  std::vector<Token> row_;
  std::vector<std::string_view> unknown_;
  TokenRows rows_;

  bool has_rows_ = false;
  std::vector<std::optional<std::string>> spellings_;  // Of each column, in the first record that had it.
  size_t columns_seen_ = 0;
  std::set<std::string, std::less<>> unknown_names_;
};

}  // namespace

Result<std::unique_ptr<RawSource>> OpenSource(std::shared_ptr<FileReader> file,
                                              const std::optional<std::string>& encoding, DefinitionPtr table,
                                              size_t hidden_columns) {
  TAMP_ASSIGN(auto stream, csv::TextStream::Open(std::move(file), encoding));
  return std::make_unique<JsonSource>(std::move(stream), std::move(table), hidden_columns);
}

}  // namespace tamp::json
