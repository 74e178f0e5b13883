#include "common/catalog/records.h"

#include <algorithm>
#include <stdexcept>

#include "common/base/json.h"
#include "common/catalog/record_fields.h"

namespace tamp {
namespace {

using record_fields::EnumNames;
using record_fields::Fields;

template <typename T>
concept HasFields = requires(T& value) { Fields(value, [](const char*, auto&, auto...) {}); };
template <typename T>
concept IsOptional = std::is_same_v<T, std::optional<typename T::value_type>>;
template <typename T>
concept IsMap = requires { typename T::mapped_type; };
template <typename T>
concept IsSequence = !std::is_same_v<T, std::string> && requires(T& value) { value.emplace_back(); };

// Reading throws; Decode turns that into a status.
template <typename T>
T OrThrow(Result<T> result) {
  if (!result.ok()) throw std::runtime_error(result.status().message());
  return std::move(*result);
}

void AppendQuoted(std::string_view text, std::string& out) {
  const auto is_plain = [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; };
  if (std::ranges::all_of(text, is_plain)) {
    out.append(1, '"').append(text).append(1, '"');
  } else {
    out += DumpJson(text);
  }
}

// Puts `closer` in the place of the comma after the last item.
void CloseList(char closer, std::string& out) {
  if (out.back() == ',') out.pop_back();
  out += closer;
}

// Straight to text: the leader writes several records for each subtask, and building trees would take most of its time.
template <typename T>
void AppendJson(const T& value, std::string& out) {
  const auto append_member = [&](std::string_view key, const auto& member) {
    AppendQuoted(key, out);
    out += ':';
    AppendJson(member, out);
    out += ',';
  };
  if constexpr (HasFields<T>) {
    out += '{';
    Fields(value, [&](const char* key, const auto& field, auto...) { append_member(key, field); });
    CloseList('}', out);
  } else if constexpr (IsOptional<T>) {
    if (value) return AppendJson(*value, out);
    out += "null";
  } else if constexpr (IsMap<T>) {
    out += '{';
    for (const auto& [key, item] : value) append_member(fmt::format("{}", key), item);
    CloseList('}', out);
  } else if constexpr (IsSequence<T>) {
    out += '[';
    for (const auto& item : value) {
      AppendJson(item, out);
      out += ',';
    }
    CloseList(']', out);
  } else if constexpr (std::is_enum_v<T>) {
    AppendQuoted(EnumNames(value).at(static_cast<size_t>(value)), out);
  } else if constexpr (std::is_same_v<T, Instant>) {
    AppendJson(EpochMs(value), out);
  } else if constexpr (std::is_same_v<T, Millis>) {
    AppendJson(value.count(), out);
  } else if constexpr (std::is_same_v<T, RowIds>) {
    AppendQuoted(value.ToText(), out);
  } else if constexpr (std::is_same_v<T, SharedText>) {
    AppendQuoted(value.view(), out);
  } else if constexpr (std::is_same_v<T, Schema> || std::is_same_v<T, TableConfig>) {
    out += value.document;
  } else if constexpr (std::is_same_v<T, DefinitionPtr>) {
    out += value ? "{" : "null";
    if (!value) return;
    append_member("schema", value->schema);
    append_member("config", value->config);
    append_member("variables", value->config.variables);
    CloseList('}', out);
  } else if constexpr (std::is_same_v<T, std::string>) {
    AppendQuoted(value, out);
  } else if constexpr (std::is_integral_v<T>) {
    out += fmt::format("{}", value);
  } else {
    out += DumpJson(value);
  }
}

DefinitionPtr ReadDefinition(const Json& json) {
  const StringMap variables = OrThrow(ToStringMap(json.at("variables")));
  const auto lookup = [&](const std::string& name) { return Lookup(variables, name); };
  return OrThrow(
      DefineTable(OrThrow(ParseSchema(json.at("schema"))), OrThrow(ParseTableConfig(json.at("config"), lookup))));
}

template <typename T>
void FromJson(const Json& json, T& value) {
  if constexpr (HasFields<T>) {
    Fields(value, [&](const char* key, auto& field, auto... since) {
      if (sizeof...(since) == 0 || json.contains(key)) FromJson(json.at(key), field);
    });
  } else if constexpr (IsOptional<T>) {
    if (!json.is_null()) FromJson(json, value.emplace());
  } else if constexpr (IsMap<T>) {
    for (const auto& [key, item] : json.get_ref<const Json::object_t&>()) {
      if constexpr (std::is_integral_v<typename T::key_type>) {
        FromJson(item, value[static_cast<T::key_type>(std::stoll(key))]);
      } else {
        FromJson(item, value[key]);
      }
    }
  } else if constexpr (IsSequence<T>) {
    for (const Json& item : json.get_ref<const Json::array_t&>()) FromJson(item, value.emplace_back());
  } else if constexpr (std::is_enum_v<T>) {
    const auto names = EnumNames(value);
    const auto* found = std::ranges::find(names, json.get<std::string>());
    if (found == names.end()) throw std::runtime_error("unknown value " + DumpJson(json));
    value = static_cast<T>(found - names.begin());
  } else if constexpr (std::is_same_v<T, Instant> || std::is_same_v<T, Millis>) {
    value = T(Millis(json.get<int64_t>()));
  } else if constexpr (std::is_same_v<T, RowIds>) {
    value = OrThrow(RowIds::FromText(json.get_ref<const std::string&>()));
  } else if constexpr (std::is_same_v<T, SharedText>) {
    if (const auto& text = json.get_ref<const std::string&>(); !text.empty()) value = SharedText(text);
  } else if constexpr (std::is_same_v<T, Schema>) {
    value = OrThrow(ParseSchema(json));
  } else if constexpr (std::is_same_v<T, DefinitionPtr>) {
    if (!json.is_null()) value = ReadDefinition(json);
  } else {
    json.get_to(value);
  }
}

template <typename Record>
constexpr std::string_view kKind{};

// The envelope is written by hand so that it always starts alike, which is how a reference is told from a record.
std::string EnvelopeStart(std::string_view kind) {
  return fmt::format(R"({{"formatVersion":{},"kind":"{}","value":)", kRecordFormatVersion, kind);
}

Result<Json> OpenEnvelope(std::string_view text, std::string_view kind) {
  Json envelope = Json::parse(text);
  if (const auto version = envelope.at("formatVersion").get<int64_t>(); version > kRecordFormatVersion) {
    return NewerFormat("the record has format version {}, and this release reads up to {}: upgrade Tamp", version,
                       kRecordFormatVersion);
  }
  if (envelope.at("kind").get<std::string>() != kind) return Corrupt("the record is not of the kind {}", kind);
  return std::move(envelope.at("value"));
}

}  // namespace

template <typename Record>
std::string Encode(const Record& record) {
  std::string text = EnvelopeStart(kKind<Record>);
  AppendJson(record, text);
  return text += '}';
}

template <typename Record>
Result<Record> Decode(std::string_view text) {
  try {
    TAMP_ASSIGN(const Json value, OpenEnvelope(text, kKind<Record>));
    Record record;
    FromJson(value, record);
    return record;
  } catch (const std::exception& error) {
    return Corrupt("the {} record is damaged: {}", kKind<Record>, Printable(Prefix(error.what(), 300)));
  }
}

template <typename Record>
bool IsRecord(std::string_view text) {
  constexpr size_t kEnvelopeBytes = 48;
  return text.substr(0, kEnvelopeBytes).find(fmt::format(R"(,"kind":"{}",)", kKind<Record>)) != std::string_view::npos;
}

#define TAMP_RECORD(Type, kind)                    \
  namespace {                                      \
  template <>                                      \
  constexpr std::string_view kKind<Type> = (kind); \
  }                                                \
  template std::string Encode(const Type&);        \
  template bool IsRecord<Type>(std::string_view);  \
  template Result<Type> Decode(std::string_view)

TAMP_RECORD(ClusterIdentity, "cluster");
TAMP_RECORD(ClusterConfig, "clusterConfig");
TAMP_RECORD(EpochRecord, "epoch");
TAMP_RECORD(LeaderRecord, "leader");
TAMP_RECORD(Schema, "schema");
TAMP_RECORD(TableHead, "head");
TAMP_RECORD(Commit, "commit");
TAMP_RECORD(CheckpointRecord, "checkpoint");
TAMP_RECORD(TableState, "tableState");
TAMP_RECORD(Segment, "segment");
TAMP_RECORD(RetiredEntry, "retired");
TAMP_RECORD(DeltaState, "delta");
TAMP_RECORD(ArchivedCommit, "archivedCommit");
TAMP_RECORD(MinionRecord, "minion");
TAMP_RECORD(MinionVitals, "vitals");
TAMP_RECORD(ControlsRecord, "controls");
TAMP_RECORD(ScheduleMark, "scheduleMark");
TAMP_RECORD(Subtask, "subtask");
TAMP_RECORD(WorkOrder, "workOrder");
TAMP_RECORD(Report, "report");
TAMP_RECORD(FileReference, "reference");

std::optional<FileReference> AsReference(std::string_view text) {
  if (!IsRecord<FileReference>(text)) return std::nullopt;
  Result<FileReference> reference = Decode<FileReference>(text);
  return reference.ok() ? std::optional(std::move(*reference)) : std::nullopt;
}

}  // namespace tamp
