#include "common/columnar/avro/types.h"

#include <algorithm>
#include <array>
#include <map>

#include "common/base/json.h"

namespace tamp::avro {
namespace {

using Base = Type::Base;
using Logical = Type::Logical;

// In the order of Base.
constexpr std::array<std::string_view, 13> kBaseNames{"null",   "boolean", "int",  "long",  "float", "double", "bytes",
                                                      "string", "fixed",   "enum", "array", "map",   "record"};

std::optional<Base> BaseCalled(std::string_view name) {
  if (name == "error") return Base::kRecord;
  const auto* found = std::ranges::find(kBaseNames, name);
  return found == kBaseNames.end() ? std::nullopt : std::optional(static_cast<Base>(found - kBaseNames.begin()));
}

Result<const Json*> Attribute(const Json& object, const char* key, Json::value_t kind = Json::value_t::discarded) {
  const auto found = object.find(key);
  if (found != object.end() && (kind == Json::value_t::discarded || found->type() == kind)) return &*found;
  return Invalid("{} has no valid '{}'", Quoted(DumpJson(object)), key);
}

std::optional<std::string> TextAttribute(const Json& object, const char* key) {
  const auto found = object.find(key);
  return found == object.end() ? std::nullopt : ScalarText(*found);
}

Result<int32_t> CountAttribute(const Json& object, const char* key, const char* fallback, int32_t most) {
  const std::optional<int64_t> count = ParseInteger(TextAttribute(object, key).value_or(fallback));
  if (count && *count >= 0 && *count <= most) return static_cast<int32_t>(*count);
  return Invalid("{} has no '{}' from 0 to {}", Quoted(DumpJson(object)), key, most);
}

// As the specification says, one that is unknown or does not suit its base type is ignored.
Logical LogicalCalled(std::string_view name, const Type& type) {
  if (name == "decimal" && (type.base == Base::kBytes || type.base == Base::kFixed)) return Logical::kDecimal;
  if (name == "big-decimal" && type.base == Base::kBytes) return Logical::kBigDecimal;
  if (name == "uuid" && (type.base == Base::kString || type.size == 16)) return Logical::kUuid;
  if (name == "date" && type.base == Base::kInt) return Logical::kDate;
  if (type.base != Base::kLong) return Logical::kNone;
  if (name.starts_with("local-")) name.remove_prefix(6);
  if (name == "timestamp-millis") return Logical::kMillis;
  if (name == "timestamp-micros") return Logical::kMicros;
  return name == "timestamp-nanos" ? Logical::kNanos : Logical::kNone;
}

// ParseJson limits how deep it recurses.
class SchemaParser {
 public:
  explicit SchemaParser(bool logical_types) : logical_types_(logical_types) {}

  // `space` is the namespace of the nearest named type around it.
  Result<const Type*> Parse(const Json& node, const std::string& space) {
    if (node.is_string()) return Find(node.get<std::string>(), space);
    if (node.is_array()) {
      Type& branches = Add(Base::kUnion);
      for (const Json& branch : node) TAMP_TRY(AddPart(branches, branch, space));
      return &branches;
    }
    TAMP_ASSIGN(const Json* inner, Attribute(node, "type"));
    const std::optional<Base> base = inner->is_string() ? BaseCalled(inner->get<std::string>()) : std::nullopt;
    if (!base) return Parse(*inner, space);
    Type& type = Add(*base);
    TAMP_TRY(Describe(node, space, type));
    if (logical_types_) type.logical = LogicalCalled(TextAttribute(node, "logicalType").value_or(""), type);
    if (type.logical == Logical::kDecimal) {
      TAMP_ASSIGN(type.precision, CountAttribute(node, "precision", "0", INT32_MAX));
      TAMP_ASSIGN(type.scale, CountAttribute(node, "scale", "0", kLargestScale));
    }
    return &type;
  }

  WriterSchema schema;

 private:
  Type& Add(Base base) { return *schema.types.emplace_back(std::make_unique<Type>(Type{.base = base})); }

  Status AddPart(Type& whole, const Json& node, const std::string& space) {
    TAMP_ASSIGN(const Type* part, Parse(node, space));
    whole.parts.push_back(part);
    return {};
  }

  Result<const Type*> Find(const std::string& name, const std::string& space) {
    if (const std::optional<Base> base = BaseCalled(name); base && *base <= Base::kString) return &Add(*base);
    auto found = name.find('.') == std::string::npos ? named_.find(space + "." + name) : named_.end();
    if (found == named_.end()) found = named_.find(name);
    if (found == named_.end()) found = named_.find("." + name);
    if (found == named_.end()) return Invalid("the type {} is not defined", Quoted(name));
    return found->second;
  }

  // Gives the type's own namespace.
  Result<std::string> Define(const Json& node, const std::string& space, const Type& type) {
    constexpr size_t kLongestName = 1024;
    std::string name = TextAttribute(node, "name").value_or("");
    if (name.find('.') == std::string::npos) name = TextAttribute(node, "namespace").value_or(space) + "." + name;
    if (name.size() > kLongestName) return Invalid("the name {} is too long", Quoted(name));
    named_[name] = &type;
    return name.substr(0, name.rfind('.'));
  }

  Status Describe(const Json& node, const std::string& space, Type& type) {
    if (type.base <= Base::kString) return {};
    if (type.base == Base::kArray || type.base == Base::kMap) {
      TAMP_ASSIGN(const Json* part, Attribute(node, type.base == Base::kArray ? "items" : "values"));
      return AddPart(type, *part, space);
    }
    TAMP_ASSIGN(const std::string own_space, Define(node, space, type));
    if (type.base == Base::kFixed) {
      TAMP_ASSIGN(type.size, CountAttribute(node, "size", "", INT32_MAX));
      return {};
    }
    const bool is_enum = type.base == Base::kEnum;
    TAMP_ASSIGN(const Json* entries, Attribute(node, is_enum ? "symbols" : "fields", Json::value_t::array));
    for (const Json& entry : *entries) {
      const std::optional<std::string> name = is_enum ? ScalarText(entry) : TextAttribute(entry, "name");
      if (!name) return Invalid("{} has no name", Quoted(DumpJson(entry)));
      type.names.push_back(*name);
      if (is_enum) continue;
      TAMP_ASSIGN(const Json* field_type, Attribute(entry, "type"));
      TAMP_TRY(AddPart(type, *field_type, own_space));
    }
    return {};
  }

  bool logical_types_;
  std::map<std::string, const Type*> named_;  // By full name, which here always has a dot.
};

DataType SingleValueType(const Type& type);

// A STRING takes any value.
DataType TypeOfUnion(const Type& type) {
  const auto all_among = [&](std::initializer_list<DataType> types) {
    return std::ranges::all_of(type.parts, [&](const Type* branch) {
      return branch->base == Base::kNull || std::ranges::count(types, SingleValueType(*branch)) > 0;
    });
  };
  if (all_among({})) return DataType::kString;
  if (all_among({DataType::kInt, DataType::kLong})) return DataType::kLong;
  if (all_among({DataType::kInt, DataType::kFloat, DataType::kDouble})) return DataType::kDouble;
  return all_among({DataType::kJson}) ? DataType::kJson : DataType::kString;
}

DataType SingleValueType(const Type& type) {
  using enum DataType;
  if (type.is_time()) return kTimestamp;
  if (type.logical == Logical::kUuid) return kUuid;
  if (type.logical != Logical::kNone) {
    return type.precision >= std::max(1, type.scale) && type.precision <= 38 ? kBigDecimal : kString;
  }
  if (type.base == Base::kUnion) return TypeOfUnion(type);
  constexpr std::array<DataType, kBaseNames.size()> kTypes{kString, kBoolean, kInt,    kLong, kFloat, kDouble, kBytes,
                                                           kString, kBytes,   kString, kJson, kJson,  kJson};
  return kTypes[static_cast<size_t>(type.base)];
}

}  // namespace

Result<WriterSchema> ParseWriterSchema(std::string_view text, bool logical_types,
                                       std::span<const std::string> referenced) {
  TAMP_ASSIGN(const Json document, ParseJson(text));
  SchemaParser parser(logical_types);
  for (const std::string& other : referenced) {
    TAMP_ASSIGN(const Json definitions, ParseJson(other));
    TAMP_TRY(parser.Parse(definitions, ""));
  }
  TAMP_ASSIGN(parser.schema.root, parser.Parse(document, ""));
  return std::move(parser.schema);
}

const Type& WithoutNull(const Type& type) {
  const auto has_values = [](const Type* branch) { return branch->base != Base::kNull; };
  if (type.base != Base::kUnion || std::ranges::count_if(type.parts, has_values) != 1) return type;
  return **std::ranges::find_if(type.parts, has_values);
}

FieldSpec ColumnFor(std::string name, const Type& type) {
  const Type* value = &WithoutNull(type);
  FieldSpec field{.name = std::move(name)};
  if (value->base == Base::kArray && SingleValueType(WithoutNull(*value->parts[0])) != DataType::kJson) {
    field.multi_value = true;
    value = &WithoutNull(*value->parts[0]);
  }
  field.type = SingleValueType(*value);
  if (field.type == DataType::kBigDecimal) {
    field.precision = value->precision;
    field.scale = value->scale;
  }
  return field;
}

}  // namespace tamp::avro
