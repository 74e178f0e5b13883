#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "common/columnar/avro/types.h"
#include "common/columnar/json/json_splitter.h"

// Avro's binary encoding of one value, wherever it came from. Each function takes what it reads off the front of
// `bytes`, and trusts no length or count in them.
namespace tamp::avro {

Result<int64_t> TakeLong(std::string_view& bytes);
// A length, and that many bytes.
Result<std::string_view> TakeSized(std::string_view& bytes);

// The branch that a union's value has. Any other type is given back.
Result<const Type*> TakeBranch(const Type& type, std::string_view& bytes);

// Appends the value as JSON: a union as its branch alone, bytes in hexadecimal, decimals as numbers, dates and
// timestamps in ISO-8601, and NaN and the infinities as strings. Strings are not checked to be UTF-8.
// It fails once `out` is longer than a record may be.
Status TakeJson(const Type& type, std::string_view& bytes, std::string& out);

// The value as a token, whose text may point into `bytes`, the schema or `scratch`. It is as in TakeJson, except that
// bytes stay bytes and every float is a number.
Result<json::Token> TakeToken(const Type& type, std::string_view& bytes, std::string& scratch);

}  // namespace tamp::avro
