#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <string>

namespace tamp::init {

// What a value is. The elements of a list count one by one.
enum class Kind : uint8_t {
  kBoolean,
  kInt,
  kLong,
  kFloat,
  kDouble,
  kDecimal,  // Declared as exact, or a whole number past LONG.
  kNumeral,  // Written out, with a fraction or an exponent.
  kDate,
  kTimestamp,
  kText,
  kJsonText,
  kNested,
  kUuid,
  kBytes,
};

class Kinds {
 public:
  Kinds() = default;
  Kinds(std::initializer_list<Kind> kinds) {
    for (const Kind kind : kinds) Add(kind);
  }

  void Add(Kind kind) { bits_ |= 1U << static_cast<unsigned>(kind); }
  bool empty() const { return bits_ == 0; }
  bool HasAny(Kinds kinds) const { return (bits_ & kinds.bits_) != 0; }
  // False when it is empty.
  bool Only(Kinds kinds) const { return bits_ != 0 && (bits_ & ~kinds.bits_) == 0; }

 private:
  uint32_t bits_ = 0;
};

struct Range {
  int64_t min = INT64_MAX;
  int64_t max = INT64_MIN;

  void Add(int64_t value) {
    min = std::min(min, value);
    max = std::max(max, value);
  }
  // True when it is empty.
  bool Within(int64_t low, int64_t high) const { return min >= low && max <= high; }
};

// All that the choice of a column's type depends on, gathered from every value in every file. Its size is fixed.
struct ColumnFacts {
  Kinds seen;
  Kinds declared;  // By the files' own schemas, which matters only where there is no value.
  int64_t filled_rows = 0;
  bool from_folder = false;

  // Numbers.
  Range integers;
  int32_t whole_digits = 0;  // Of those that are neither among `integers` nor floating point.
  int32_t scale = 0;
  bool beyond_double = false;  // A DOUBLE would not give some numeral back.
  bool non_finite = false;     // NaN or an infinity, written out.
  bool compact_dates = true;   // Every integer is a date such as 20260304.

  // Times.
  Range micros;
  bool finer_than_micros = false;
  bool typed_times = false;
  bool written_times = false;

  // Booleans. A column of only NO, or only F, more likely holds codes.
  bool seen_true = false;
  bool seen_false = false;
  bool plain_booleans = true;

  // Lists.
  bool typed_lists = false;       // Parquet's.
  bool record_lists = false;      // Arrays of JSON or Avro, which a STRING column can take as text.
  bool single_values = false;     // Some row holds one value that is not nested.
  int64_t written_lists = 0;      // CSV cells such as a;b.
  bool looks_like_prose = false;  // Some cell holds the list delimiter, and splitting it would lose something.

  // Text.
  bool declared_text = false;  // Some file says that these are strings, so they are not to become anything else.
  bool unmarked_text = false;  // Some file has them as bytes, all of which read as text.
  bool respelled = false;      // Some number or date is not in its plain spelling,
  bool by_convention = false;  // and is read by what other values in its file show.
  int64_t typed_values = 0;    // Of the written values, those that are a number, a date or a boolean,
  int64_t text_values = 0;     // and the others.
  std::string first_text;
  std::string doubt;  // Why a value that looks like a number or a date is text.
};

}  // namespace tamp::init
