#include "common/columnar/transform/flatten.h"

#include <arrow/type.h>
#include <arrow/type_traits.h>

#include <algorithm>

#include "common/base/text.h"
#include "common/columnar/json/token_column.h"
#include "common/columnar/transform/coerce.h"
#include "common/model/pipeline_config.h"

namespace tamp::transform {
namespace {

// Whether its values may have to be taken out of an object or a list.
bool IsInside(size_t index, const SourceFields& fields, const std::vector<bool>& present) {
  const SourceFields::Field& field = fields.fields[index];
  return (field.unnested && present[index]) ||
         std::ranges::any_of(field.parents, [&](size_t parent) -> bool { return present[parent]; });
}

class Flattener {
 public:
  Flattener(const Rows& rows, const SourceFields& fields, const TableDefinition& table, Budget& budget)
      : input_(rows),
        fields_(fields),
        specs_(fields.reading->schema.fields),
        table_(table),
        config_(*table.pipeline->complex_types),
        budget_(budget),
        output_{.unreadable = rows.unreadable} {
    for (const Value& column : rows.columns) present_.push_back(column.array != nullptr);
    for (const std::vector<size_t>& sources : fields.sources) {
      for (const size_t source : sources) {
        if (IsInside(source, fields, present_)) tokens_[source];
      }
    }
  }

  Result<Rows> Run() {
    std::map<size_t, Value> roots;
    for (size_t i = 0; i < present_.size(); ++i) {
      if (!present_[i] || (!fields_.fields[i].is_parent && !fields_.fields[i].unnested)) continue;
      TAMP_ASSIGN(const Value dense, Operand(input_.columns[i], budget_));
      TAMP_ASSIGN(roots[i], AsTexts(dense, budget_));
    }
    for (const int32_t row : input_.origin) TAMP_TRY(AddRow(roots, row));
    for (size_t i = 0; i < fields_.sources.size(); ++i) {
      TAMP_ASSIGN(output_.columns.emplace_back(), BuildColumn(i).In("column " + Quoted(specs_[i].name)));
    }
    return std::move(output_);
  }

 private:
  using Kind = json::Token::Kind;
  using Row = std::vector<json::Token>;  // By field.

  // A row that cannot be split still gives one, so that it is counted and refused.
  Status AddRow(const std::map<size_t, Value>& roots, int32_t row) {
    const size_t before = output_.origin.size();
    Status added = SplitRow(roots, row);
    if (added.code() != Code::kInvalid) return added;
    output_.unreadable.try_emplace(row, added.message());
    output_.origin.resize(before);
    for (auto& [field, tokens] : tokens_) tokens.resize(before);
    return Emit(Row(present_.size()), row);
  }

  Status SplitRow(const std::map<size_t, Value>& roots, int32_t row) {
    row_.assign(present_.size(), {});
    for (const auto& [field, texts] : roots) {
      if (texts.IsFaulty(row) && fields_.fields[field].unnested)
        return Invalid("{}", texts.faults.at(row)).In(Named(field));
      if (texts.IsNull(row)) continue;
      const std::string_view text = TextAt(texts, row);
      const std::string_view start = Trim(text);
      const Kind kind = start.starts_with('{') ? Kind::kObject : start.starts_with('[') ? Kind::kArray : Kind::kString;
      TAMP_TRY(budget_.Spend(std::ssize(text)));
      const json::Token token{kind == Kind::kString ? text : arena_.Copy(text), kind};
      if (fields_.fields[field].unnested) row_[field] = token;
      TAMP_TRY(OpenObject(field, token, row_));
    }
    return Unnest(row_, 0, row);
  }

  std::string Named(size_t field) const { return "column " + Quoted(specs_[field].name); }

  // Sets the fields that lie inside it.
  Status OpenObject(size_t field, const json::Token& token, Row& row) {
    if (token.kind != Kind::kObject || !fields_.fields[field].is_parent) return {};
    const Status split = splitter_.SplitObject(token.text, arena_, members_);
    if (!split.ok()) return Invalid("{}: the value {}", Named(field), split.message());
    std::vector<std::pair<size_t, json::Token>> objects;  // Opened afterwards, since that overwrites the members.
    for (const json::Member& member : members_) {
      const auto child =
          fields_.by_name.find(name_.assign(specs_[field].name).append(config_.delimiter).append(member.name));
      if (child == fields_.by_name.end()) continue;
      row[child->second] = member.value;
      if (member.value.kind == Kind::kObject) objects.emplace_back(child->second, member.value);
    }
    for (const auto& [child, object] : objects) TAMP_TRY(OpenObject(child, object, row));
    return {};
  }

  // A row for each combination of the elements of the lists from `next` on. An empty list counts as one null.
  Status Unnest(const Row& row, size_t next, int32_t origin) {
    while (next < fields_.unnested.size() && row[fields_.unnested[next]].kind != Kind::kArray) ++next;
    if (next == fields_.unnested.size()) return Emit(row, origin);
    const size_t field = fields_.unnested[next];
    std::vector<json::Token> elements;
    Status room;
    const Status split = splitter_.SplitArray(row[field].text, arena_, [&](const json::Token& element) {
      if (room.ok()) room = budget_.Spend(sizeof element);
      if (room.ok()) elements.push_back(element);
    });
    if (!split.ok()) return Invalid("{}: the value {}", Named(field), split.message());
    TAMP_TRY(room);
    if (elements.empty()) elements.emplace_back();
    Row each;
    for (const json::Token& element : elements) {
      each = row;
      each[field] = element;
      TAMP_TRY(OpenObject(field, element, each));
      TAMP_TRY(Unnest(each, next + 1, origin));
    }
    return {};
  }

  Status Emit(const Row& row, int32_t origin) {
    size_t bytes = sizeof(int64_t) * 2;
    for (auto& [field, tokens] : tokens_) bytes += sizeof(json::Token) + tokens.emplace_back(row[field]).text.size();
    output_.origin.push_back(origin);
    return budget_.Spend(static_cast<int64_t>(bytes));
  }

  Result<Value> BuildColumn(size_t index) {
    const bool declared = index < table_.schema.fields.size();
    const FieldSpec spec = declared ? table_.schema.fields[index] : FieldSpec();
    std::vector<Value> options;
    for (const size_t source : fields_.sources[index]) {
      if (const auto tokens = tokens_.find(source); tokens != tokens_.end()) {
        Value& value = options.emplace_back(Value{.sort = Sort::kLoose});
        BadValues bad;
        TAMP_ASSIGN(value.array, json::ColumnOfTokens(tokens->second, spec, splitter_, bad));
        for (BadValue& each : bad) value.faults.try_emplace(each.index, std::move(each.problem));
      }
      if (!present_[source] || fields_.fields[source].unnested) continue;
      const Value& own = input_.columns[source];
      if (!options.empty() && own.array->null_count() == own.array->length() && own.faults.empty()) continue;
      TAMP_ASSIGN(options.emplace_back(), OwnColumn(own, declared ? &spec : nullptr));
    }
    if (options.size() <= 1) return options.empty() ? Value{.sort = Sort::kLoose} : std::move(options.front());
    for (Value& option : options) {
      TAMP_ASSIGN(option, Operand(std::move(option), budget_));
      TAMP_ASSIGN(option, declared ? Conformed(std::move(option), spec) : Settle(std::move(option)));
    }
    return Coalesce(options, budget_);
  }

  // A column that the file has at its top level.
  Result<Value> OwnColumn(Value column, const FieldSpec* spec) {
    const arrow::DataType& type = *column.array->type();
    const bool into_text = spec != nullptr && spec->type == DataType::kString && !spec->multi_value;
    if (into_text && arrow::is_list_like(type.id()) &&
        (config_.all_lists_to_json || type.field(0)->type()->num_fields() > 0)) {
      TAMP_ASSIGN(column, AsTexts(column, budget_));
    }
    if (output_.origin.size() == input_.origin.size()) return column;
    return Gather(column, output_.origin, budget_);
  }

  const Rows& input_;
  const SourceFields& fields_;
  const std::vector<FieldSpec>& specs_;
  const TableDefinition& table_;
  const ComplexTypeConfig& config_;
  Budget& budget_;
  Rows output_;
  std::vector<bool> present_;
  std::map<size_t, std::vector<json::Token>> tokens_;  // For each source that lies inside something, one for each row.

  json::JsonSplitter splitter_;
  json::Arena arena_;
  std::vector<json::Member> members_;
  std::string name_;
  Row row_;
};

}  // namespace

Result<Rows> Flatten(const Rows& rows, const SourceFields& fields, const TableDefinition& table, Budget& budget) {
  return Flattener(rows, fields, table, budget).Run();
}

bool MayFill(size_t index, const SourceFields& fields, const std::vector<bool>& present) {
  return std::ranges::any_of(fields.sources[index],
                             [&](size_t source) { return present[source] || IsInside(source, fields, present); });
}

}  // namespace tamp::transform
