#include "common/columnar/row_order.h"

#include <arrow/array/array_binary.h>
#include <arrow/array/array_dict.h>
#include <arrow/array/array_nested.h>
#include <arrow/array/array_primitive.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "common/columnar/arrays.h"
#include "common/columnar/vectorized.h"

namespace tamp {
namespace {

// UTF-8 and UTF-16 disagree on one thing: U+E000 to U+FFFF (lead bytes EE and EF) come after the surrogate pairs.
uint8_t OrderedByte(char raw, bool utf16) {
  const auto byte = static_cast<uint8_t>(raw);
  if (!utf16 || byte < 0xee) return byte;
  return byte < 0xf0 ? byte + 0x10 : byte - 2;
}

void AppendBigEndian(uint64_t value, int bytes, std::string& out) {
  while (bytes-- > 0) out.push_back(static_cast<char>(value >> (8 * bytes)));
}

int BitsFor(size_t groups) { return groups == 0 ? 0 : static_cast<int>(std::bit_width(groups - 1)); }

// A decimal has two words, the more significant first. Any other value of fixed width has one.
int WordCount(const arrow::Array& column) { return column.type_id() == arrow::Type::DECIMAL128 ? 2 : 1; }

template <typename Stored, typename Widened>
void ReadNumbers(const arrow::Array& column, int64_t first, std::span<uint64_t> codes) {
  const Stored* values = column.data()->GetValues<Stored>(1) + first;
  for (size_t i = 0; i < codes.size(); ++i) codes[i] = OrderedCode(static_cast<Widened>(values[i]));
}

// One word of the codes of the rows from `first` on.
void ReadCodes(const arrow::Array& column, int word, int64_t first, std::span<uint64_t> codes) {
  switch (column.type_id()) {
    case arrow::Type::INT32:
      return ReadNumbers<int32_t, int64_t>(column, first, codes);
    case arrow::Type::UINT32:
      return ReadNumbers<uint32_t, int64_t>(column, first, codes);
    case arrow::Type::INT64:
    case arrow::Type::TIMESTAMP:
      return ReadNumbers<int64_t, int64_t>(column, first, codes);
    case arrow::Type::FLOAT:
      return ReadNumbers<float, double>(column, first, codes);
    case arrow::Type::DOUBLE:
      return ReadNumbers<double, double>(column, first, codes);
    case arrow::Type::BOOL:
      for (uint64_t& code : codes) code = static_cast<const arrow::BooleanArray&>(column).Value(first++) ? 1 : 0;
      return;
    default:
      TAMP_CHECK(column.type_id() == arrow::Type::DECIMAL128);
      const auto* halves = column.data()->GetValues<int64_t>(1, 2 * (column.offset() + first));
      for (size_t i = 0; i < codes.size(); ++i) {
        codes[i] = word == 0 ? OrderedCode(halves[2 * i + 1]) : static_cast<uint64_t>(halves[2 * i]);
      }
  }
}

constexpr size_t kWordBytes = 7;

// Seven bytes of the text, then how many it had left: 8 stands for more than seven.
uint64_t TextWord(std::string_view text, size_t depth, bool utf16) {
  const size_t left = text.size() - depth;
  uint64_t word = std::min(left, kWordBytes + 1);
  if (left > kWordBytes) {
    uint64_t bytes = 0;
    std::memcpy(&bytes, text.data() + depth, sizeof bytes);
    if (!utf16 || (bytes & 0x8080808080808080) == 0) return (__builtin_bswap64(bytes) & ~uint64_t{0xff}) | word;
  }
  for (size_t i = 0; i < std::min(left, kWordBytes); ++i) {
    word |= uint64_t{OrderedByte(text[depth + i], utf16)} << (56 - 8 * i);
  }
  return word;
}

struct TextItem {
  uint64_t word;
  uint32_t row;
  bool begins_group;
};

// How many bytes from `depth` on all these texts share.
size_t SharedBytes(const arrow::BinaryArray& texts, std::span<const TextItem> items, size_t depth) {
  std::string_view shared = texts.GetView(items.front().row).substr(depth);
  for (size_t i = 1; i < items.size() && !shared.empty(); ++i) {
    const std::string_view text = texts.GetView(items[i].row).substr(depth);
    if (!text.starts_with(shared)) shared = {shared.begin(), std::ranges::mismatch(shared, text).in1};
  }
  return shared.size();
}

// Sorts by one word at a time, and looks further only into texts that tie.
Ranking RankTexts(const arrow::BinaryArray& texts) {
  using Item = TextItem;
  struct Tie {
    std::span<Item> items;
    size_t depth;
  };
  const bool utf16 = texts.type_id() == arrow::Type::STRING;
  const RawVector<Item> items(texts.length());
  for (uint32_t row = 0; row < items.size(); ++row) items[row] = {0, row, false};
  for (std::vector<Tie> ties(items.size() > 0 ? 1 : 0, {items, 0}); !ties.empty();) {
    Tie tie = ties.back();
    ties.pop_back();
    tie.depth += SharedBytes(texts, tie.items, tie.depth);
    for (Item& item : tie.items) item.word = TextWord(texts.GetView(item.row), tie.depth, utf16);
    if (!std::ranges::is_sorted(tie.items, {}, &Item::word)) std::ranges::sort(tie.items, {}, &Item::word);
    for (size_t first = 0, end = 0; first < tie.items.size(); first = end) {
      while (end < tie.items.size() && tie.items[end].word == tie.items[first].word) ++end;
      if (end - first > 1 && (tie.items[first].word & 0xff) > kWordBytes) {
        ties.push_back({tie.items.subspan(first, end - first), tie.depth + kWordBytes});
      } else {
        tie.items[first].begins_group = true;
      }
    }
  }
  Ranking ranking{RawVector<uint32_t>(items.size()), RawVector<uint32_t>(items.size())};
  uint32_t groups = 0;
  for (const Item& item : items) {
    if (item.begins_group) ranking.first_row_of_group[groups++] = item.row;
    ranking.first_row_of_group[groups - 1] = std::min(ranking.first_row_of_group[groups - 1], item.row);
    ranking.group_of_row[item.row] = groups - 1;
  }
  ranking.first_row_of_group.Truncate(groups);
  return ranking;
}

// Where a list's length and its elements' ranks fit into one word.
std::optional<Ranking> RankShortLists(const arrow::ListArray& lists, const Ranking& elements) {
  const int32_t* offsets = lists.raw_value_offsets();
  int64_t longest = 0;
  for (int64_t row = 0; row < lists.length(); ++row)
    longest = std::max<int64_t>(longest, offsets[row + 1] - offsets[row]);
  const int element_bits = BitsFor(elements.groups());
  const int64_t bits = BitsFor(longest + 1) + longest * element_bits;
  if (bits > 64) return std::nullopt;
  const RawVector<uint64_t> codes(lists.length());
  for (int64_t row = 0; row < lists.length(); ++row) {
    const int64_t length = offsets[row + 1] - offsets[row];
    uint64_t code = length;
    for (int32_t at = offsets[row]; at < offsets[row + 1]; ++at)
      code = code << element_bits | elements.group_of_row[at - offsets[0]];
    codes[row] = code << (longest - length) * element_bits;
  }
  return RankCodes(codes, static_cast<int>(bits));
}

// Ranks each list as the bytes of its length and of its elements' ranks.
Result<Ranking> RankLists(const arrow::ListArray& lists) {
  const int64_t rows = lists.length();
  const int32_t first = lists.value_offset(0);
  ArrayPtr elements = lists.values()->Slice(first, lists.value_offset(rows) - first);
  TAMP_ASSIGN(elements, JoinChunks({&elements, 1}));
  TAMP_ASSIGN(const Ranking ranks, RankRows({&elements, 1}, elements->length()));
  if (std::optional<Ranking> ranked = RankShortLists(lists, ranks)) return std::move(*ranked);
  if (rows + elements->length() > std::numeric_limits<int32_t>::max() / 4) return TooLarge("a list is too long");

  std::string bytes;
  const RawVector<int32_t> offsets(rows + 1, 0);
  for (int64_t row = 0; row < rows; ++row) {
    AppendBigEndian(lists.value_length(row), 4, bytes);
    for (int32_t at = lists.value_offset(row); at < lists.value_offset(row + 1); ++at) {
      AppendBigEndian(ranks.group_of_row[at - first], 4, bytes);
    }
    offsets[row + 1] = static_cast<int32_t>(bytes.size());
  }
  return RankTexts(arrow::BinaryArray(rows, offsets.buffer(), arrow::Buffer::FromString(std::move(bytes))));
}

// Packs column after column into one 64-bit key per row, in as few bits as each one's values need. When the keys are
// full they are replaced by their ranks, which frees most of the word, so any number of columns fits.
class KeyPacker {
 public:
  explicit KeyPacker(size_t rows) : keys_(rows, 0) {}

  Status Add(const arrow::Array& column) {
    if (distinct_ || column.null_count() == column.length()) return {};
    if (column.null_count() > 0) Pack(1, [&](size_t row) { return column.IsValid(static_cast<int64_t>(row)); });
    if (column.type_id() == arrow::Type::UINT8) {
      PackCodes(column.data()->GetValues<uint8_t>(1));
    } else if (column.type_id() == arrow::Type::UINT16) {
      PackCodes(column.data()->GetValues<uint16_t>(1));
    } else if (column.type_id() == arrow::Type::DICTIONARY) {
      const auto& entries = *static_cast<const arrow::DictionaryArray&>(column).dictionary();
      const Ranking ranks = RankTexts(static_cast<const arrow::BinaryArray&>(entries));
      const auto* codes = column.data()->GetValues<int32_t>(1);
      const uint32_t* rank_of_code = ranks.group_of_row.data();
      PackValid(column, BitsFor(ranks.groups()), [=](size_t row) { return rank_of_code[codes[row]]; });
    } else if (IsText(column)) {
      PackRanks(column, RankTexts(static_cast<const arrow::BinaryArray&>(column)));
    } else if (column.type_id() == arrow::Type::LIST) {
      TAMP_ASSIGN(const Ranking ranks, RankLists(static_cast<const arrow::ListArray&>(column)));
      PackRanks(column, ranks);
    } else {
      for (int word = 0; word < WordCount(column); ++word) AddWord(column, word);
    }
    return {};
  }

  Ranking Finish() { return distinct_ ? std::move(*distinct_) : RankCodes(keys_, bits_); }

 private:
  void AddWord(const arrow::Array& column, int word) {
    constexpr int kNarrowBits = 16;
    constexpr size_t kFewGroups = 1024;
    const RawVector<uint64_t> codes(keys_.size());
    ReadCodes(column, word, 0, codes);
    if (column.null_count() > 0) HideNulls(column, codes);
    const int bits = Narrow(codes);
    // Rounded times and the like are few, but far apart.
    std::optional<Ranking> ranks = bits > kNarrowBits ? RankFewCodes(codes, bits, kFewGroups) : std::nullopt;
    if (!ranks && !MakeRoom(bits) && !distinct_) ranks = RankCodes(codes, bits);
    if (ranks) return PackRanks(column, *ranks);
    Pack(bits, [values = codes.data()](size_t row) { return values[row]; });
  }

  // Gives null rows the code of some value, so that whatever lies under them widens nothing.
  static void HideNulls(const arrow::Array& column, std::span<uint64_t> codes) {
    int64_t valid = 0;
    while (column.IsNull(valid)) ++valid;
    for (int64_t row = 0; row < column.length(); ++row) {
      if (column.IsNull(row)) codes[row] = codes[valid];
    }
  }

  // Drops what all the codes have in common, and returns the bits that they still need.
  static int Narrow(std::span<uint64_t> codes) {
    const uint64_t some = codes.front();
    uint64_t low = some;
    uint64_t high = some;
    uint64_t varying = 0;
    for (const uint64_t code : codes) {
      low = std::min(low, code);
      high = std::max(high, code);
      varying |= code ^ some;
    }
    if (varying == 0) return 0;
    const int shift = std::countr_zero(varying);
    for (uint64_t& code : codes) code = (code - low) >> shift;
    return static_cast<int>(std::bit_width((high - low) >> shift));
  }

  bool MakeRoom(int bits) {
    if (bits_ + bits > 64 && bits_ > BitsFor(keys_.size()) && !distinct_) {
      Ranking ranks = RankCodes(keys_, bits_);
      std::ranges::copy(ranks.group_of_row, keys_.begin());
      bits_ = BitsFor(ranks.groups());
      if (ranks.groups() == keys_.size()) distinct_ = std::move(ranks);
    }
    return bits_ + bits <= 64;
  }

  template <typename CodeOfRow>
  void Pack(int bits, const CodeOfRow& code_of_row) {
    const bool fits = MakeRoom(bits);
    if (bits == 0 || distinct_) return;
    TAMP_CHECK(fits);
    const int shift = bits % 64;  // Where a code takes the whole word, the keys are still zero.
    Vectorized([=, keys = std::span<uint64_t>(keys_)] {
      for (size_t row = 0; row < keys.size(); ++row) keys[row] = keys[row] << shift | uint64_t{code_of_row(row)};
    });
    bits_ += bits;
  }

  // The leading bits that all the codes share decide nothing, and are left out.
  template <typename Code>
  void PackCodes(const Code* codes) {
    const int bits = std::bit_width(Vectorized([codes, rows = keys_.size()] {
      Code varying = 0;
      for (size_t row = 0; row < rows; ++row) varying |= codes[row] ^ codes[0];
      return varying;
    }));
    Pack(bits, [codes, mask = static_cast<Code>((1 << bits) - 1)](size_t row) -> Code { return codes[row] & mask; });
  }

  template <typename CodeOfRow>
  void PackValid(const arrow::Array& column, int bits, const CodeOfRow& code_of_row) {
    if (column.null_count() == 0) return Pack(bits, code_of_row);
    Pack(bits, [&](size_t row) { return column.IsValid(static_cast<int64_t>(row)) ? code_of_row(row) : 0; });
  }

  void PackRanks(const arrow::Array& column, const Ranking& ranks) {
    PackValid(column, BitsFor(ranks.groups()),
              [groups = ranks.group_of_row.data()](size_t row) { return groups[row]; });
  }

  RawVector<uint64_t> keys_;
  int bits_ = 0;
  std::optional<Ranking> distinct_;  // Set once no two rows are equal: later columns then change nothing.
};

void AppendText(const arrow::Array& texts, int64_t row, std::string& key) {
  for (const char byte : static_cast<const arrow::BinaryArray&>(texts).GetView(row)) {
    key.push_back(static_cast<char>(OrderedByte(byte, texts.type_id() == arrow::Type::STRING)));
    if (byte == '\0') key.push_back('\1');
  }
  key.append(2, '\0');
}

}  // namespace

int CompareStrings(std::string_view a, std::string_view b) {
  const auto [in_a, in_b] = std::ranges::mismatch(a, b);
  if (in_a == a.end() || in_b == b.end()) return int{in_a != a.end()} - int{in_b != b.end()};
  return OrderedByte(*in_a, true) - OrderedByte(*in_b, true);
}

Result<Ranking> RankRows(std::span<const ArrayPtr> columns, size_t rows) {
  if (rows > std::numeric_limits<int32_t>::max()) return TooLarge("{} values are too many to sort at once", rows);
  KeyPacker keys(rows);
  for (const ArrayPtr& column : columns) TAMP_TRY(keys.Add(*column));
  return keys.Finish();
}

void AppendSortKey(int64_t value, std::string& key) {
  key.push_back('\1');
  AppendBigEndian(OrderedCode(value), 8, key);
}

void AppendSortKey(const arrow::Array& column, int64_t row, std::string& key) {
  key.push_back(column.IsNull(row) ? '\0' : '\1');
  if (column.IsNull(row)) return;
  if (column.type_id() == arrow::Type::DICTIONARY) {
    const auto& coded = static_cast<const arrow::DictionaryArray&>(column);
    AppendText(*coded.dictionary(), coded.GetValueIndex(row), key);
  } else if (IsText(column)) {
    AppendText(column, row, key);
  } else if (column.type_id() == arrow::Type::LIST) {
    const auto& lists = static_cast<const arrow::ListArray&>(column);
    AppendBigEndian(lists.value_length(row), 4, key);
    for (int32_t at = lists.value_offset(row); at < lists.value_offset(row + 1); ++at) {
      AppendSortKey(*lists.values(), at, key);
    }
  } else {
    for (int word = 0; word < WordCount(column); ++word) {
      uint64_t code = 0;
      ReadCodes(column, word, row, {&code, 1});
      AppendBigEndian(code, 8, key);
    }
  }
}

}  // namespace tamp
