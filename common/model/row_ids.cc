#include "common/model/row_ids.h"

#include <openssl/evp.h>
#include <roaring/roaring.h>

#include <algorithm>
#include <array>
#include <bit>

// CRoaring's own 64-bit class has no ranges and no count of an intersection in the release that Debian ships.
namespace tamp {
namespace {

static_assert(std::endian::native == std::endian::little, "the portable format is written as it lies in memory");

constexpr int64_t kChunkIds = int64_t{1} << 32;
constexpr int64_t kBlockIds = 1 << 16;

uint32_t High(int64_t id) { return static_cast<uint32_t>(id >> 32); }
uint32_t Low(int64_t id) { return static_cast<uint32_t>(id); }
int64_t Whole(uint32_t high, uint32_t low) { return int64_t{high} << 32 | low; }
int64_t SizeOf(const roaring_bitmap_t* chunk) { return static_cast<int64_t>(roaring_bitmap_get_cardinality(chunk)); }

void AddLowered(const roaring_bitmap_t* from, uint32_t by, roaring_bitmap_t* to) {
  roaring_uint32_iterator_t next;
  roaring_init_iterator(from, &next);
  std::array<uint32_t, 1024> lows{};
  while (const uint32_t count = roaring_read_uint32_iterator(&next, lows.data(), lows.size())) {
    for (uint32_t& low : lows) low -= by;
    roaring_bitmap_add_many(to, count, lows.data());
  }
}

template <typename T>
void AppendRaw(std::string& bytes, T value) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

template <typename T>
bool TakeRaw(std::string_view& bytes, T& value) {
  if (bytes.size() < sizeof value) return false;
  bytes.remove_prefix(bytes.copy(reinterpret_cast<char*>(&value), sizeof value));
  return true;
}

unsigned char* Unsigned(std::string& bytes) { return reinterpret_cast<unsigned char*>(bytes.data()); }

std::string ToBase64(std::string bytes) {
  std::string text((bytes.size() + 2) / 3 * 4 + 1, '\0');
  text.resize(EVP_EncodeBlock(Unsigned(text), Unsigned(bytes), static_cast<int>(bytes.size())));
  return text;
}

// Empty if it is not Base64.
std::string FromBase64(std::string text) {
  std::string bytes(text.size(), '\0');
  const int size = EVP_DecodeBlock(Unsigned(bytes), Unsigned(text), static_cast<int>(text.size()));
  bytes.resize(std::max(size - (text.ends_with("==") ? 2 : text.ends_with('=') ? 1 : 0), 0));
  return bytes;
}

}  // namespace

void RowIds::Free::operator()(roaring_bitmap_s* bitmap) const { roaring_bitmap_free(bitmap); }

roaring_bitmap_s* RowIds::ChunkFor(int64_t id) {
  TAMP_CHECK(id >= 0);
  Chunk& chunk = chunks_[High(id)];
  if (!chunk) chunk.reset(roaring_bitmap_create());
  return chunk.get();
}

const roaring_bitmap_s* RowIds::Find(uint32_t high) const {
  const auto found = chunks_.find(high);
  return found == chunks_.end() ? nullptr : found->second.get();
}

RowIds RowIds::Range(int64_t first, int64_t count) {
  RowIds ids;
  for (const int64_t end = first + count; first < end;) {
    const int64_t stop = first + std::min(end - first, kChunkIds - Low(first));
    roaring_bitmap_add_range_closed(ids.ChunkFor(first), Low(first), Low(stop - 1));
    first = stop;
  }
  return ids;
}

RowIds RowIds::Of(std::span<const int64_t> ids) {
  RowIds set;
  for (const int64_t id : ids) set.Add(id);
  return set;
}

int64_t RowIds::size() const {
  int64_t total = 0;
  for (const auto& [high, chunk] : chunks_) total += SizeOf(chunk.get());
  return total;
}

bool RowIds::Contains(int64_t id) const {
  const roaring_bitmap_t* chunk = Find(High(id));
  return chunk != nullptr && roaring_bitmap_contains(chunk, Low(id));
}

int64_t RowIds::CountShared(const RowIds& other) const {
  uint64_t total = 0;
  for (const auto& [high, chunk] : chunks_) {
    if (const auto* theirs = other.Find(high)) total += roaring_bitmap_and_cardinality(chunk.get(), theirs);
  }
  return static_cast<int64_t>(total);
}

int64_t RowIds::front() const {
  TAMP_CHECK(!empty());
  return Whole(chunks_.begin()->first, roaring_bitmap_minimum(chunks_.begin()->second.get()));
}

int64_t RowIds::back() const {
  TAMP_CHECK(!empty());
  return Whole(chunks_.rbegin()->first, roaring_bitmap_maximum(chunks_.rbegin()->second.get()));
}

std::vector<int64_t> RowIds::Between(int64_t first, int64_t end) const {
  if (empty()) return {};
  first = std::max(first, front());
  const RowIds part = *this & Range(first, std::min(end, back() + 1) - first);
  std::vector<int64_t> ids;
  ids.reserve(part.size());
  for (const auto& [high, chunk] : part.chunks_) {
    std::vector<uint32_t> lows(SizeOf(chunk.get()));
    roaring_bitmap_to_uint32_array(chunk.get(), lows.data());
    for (const uint32_t low : lows) ids.push_back(Whole(high, low));
  }
  return ids;
}

int64_t RowIds::Select(int64_t rank) const {
  for (const auto& [high, chunk] : chunks_) {
    const int64_t members = SizeOf(chunk.get());
    uint32_t low = 0;
    if (rank < members && roaring_bitmap_select(chunk.get(), Low(rank), &low)) return Whole(high, low);
    rank -= members;
  }
  return back();
}

RowIds RowIds::ByRank(int64_t skip, int64_t count) const {
  count = std::min(count, size() - skip);
  if (count <= 0) return {};
  const int64_t first = Select(skip);
  return *this & Range(first, Select(skip + count - 1) - first + 1);
}

RowIds RowIds::AtPositions(const RowIds& positions) const {
  constexpr int64_t kStep = 1 << 16;
  RowIds chosen;
  const int64_t count = size();
  for (int64_t first = 0; first < count; first += kStep) {
    const std::vector<int64_t> members = ByRank(first, kStep).Between(0, INT64_MAX);
    std::vector<int64_t> ids = positions.Between(first, first + std::ssize(members));
    for (int64_t& id : ids) id = members[id - first];
    chosen |= Of(ids);
  }
  return chosen;
}

RowIds RowIds::PositionsIn(const RowIds& held) const {
  const RowIds members = *this & held;
  RowIds positions;
  if (members.empty()) return positions;
  // A segment holds a range until it is compacted, and one upsert can change the deletion vectors of hundreds.
  if (held.chunks_.size() == 1 && held.back() - held.front() + 1 == held.size()) {
    const RowIds others = held - members;
    const bool mostly_members = members.size() > others.size();
    for (const auto& [high, chunk] : (mostly_members ? others : members).chunks_) {
      AddLowered(chunk.get(), Low(held.front()), positions.ChunkFor(0));
    }
    if (mostly_members) return Range(0, held.size()) - positions;
    return positions;
  }
  int64_t before = 0;
  for (int64_t first = held.front(), last = members.back(); first <= last; first += kBlockIds) {
    const std::vector<int64_t> block = held.Between(first, first + kBlockIds);
    auto place = block.begin();
    for (const int64_t id : members.Between(first, first + kBlockIds)) {
      place = std::find(place, block.end(), id);
      positions.Add(before + (place - block.begin()));
    }
    before += std::ssize(block);
  }
  return positions;
}

void RowIds::Add(int64_t id) { roaring_bitmap_add(ChunkFor(id), Low(id)); }

RowIds& RowIds::operator|=(const RowIds& other) {
  if (&other == this) return *this;
  for (const auto& [high, theirs] : other.chunks_) roaring_bitmap_or_inplace(ChunkFor(Whole(high, 0)), theirs.get());
  return *this;
}

RowIds& RowIds::operator-=(const RowIds& other) {
  if (&other == this) return *this = RowIds();
  for (const auto& [high, theirs] : other.chunks_) {
    const auto mine = chunks_.find(high);
    if (mine == chunks_.end()) continue;
    roaring_bitmap_andnot_inplace(mine->second.get(), theirs.get());
    if (roaring_bitmap_is_empty(mine->second.get())) chunks_.erase(mine);
  }
  return *this;
}

RowIds RowIds::operator&(const RowIds& other) const {
  RowIds both;
  for (const auto& [high, chunk] : chunks_) {
    const roaring_bitmap_t* theirs = other.Find(high);
    if (theirs == nullptr) continue;
    Chunk shared(roaring_bitmap_and(chunk.get(), theirs));
    if (!roaring_bitmap_is_empty(shared.get())) both.chunks_[high] = std::move(shared);
  }
  return both;
}

bool RowIds::operator==(const RowIds& other) const {
  const int64_t members = size();
  return members == other.size() && CountShared(other) == members;
}

std::string RowIds::ToText() const { return empty() ? "" : ToBase64(ToBytes(/*with_runs=*/true)); }

std::string RowIds::ToCanonicalBytes() const { return ToBytes(/*with_runs=*/false); }

std::string RowIds::ToBytes(bool with_runs) const {
  std::string bytes;
  AppendRaw(bytes, uint64_t{chunks_.size()});
  for (const auto& [high, chunk] : chunks_) {
    const Chunk packed(roaring_bitmap_copy(chunk.get()));
    (with_runs ? roaring_bitmap_run_optimize : roaring_bitmap_remove_run_compression)(packed.get());
    AppendRaw(bytes, high);
    const size_t start = bytes.size();
    bytes.resize(start + roaring_bitmap_portable_size_in_bytes(packed.get()));
    roaring_bitmap_portable_serialize(packed.get(), bytes.data() + start);
  }
  return bytes;
}

Result<RowIds> RowIds::FromText(std::string_view text) {
  RowIds ids;
  if (text.empty()) return ids;
  const Status damaged = Corrupt("a bitmap of rows is damaged");
  const std::string bytes = FromBase64(std::string(text));
  std::string_view rest = bytes;
  uint64_t count = 0;
  if (!TakeRaw(rest, count)) return damaged;
  for (uint32_t high = 0; count > 0; --count) {
    if (!TakeRaw(rest, high) || high > INT32_MAX) return damaged;
    const size_t size = roaring_bitmap_portable_deserialize_size(rest.data(), rest.size());
    Chunk chunk(size == 0 ? nullptr : roaring_bitmap_portable_deserialize_safe(rest.data(), rest.size()));
    if (!chunk) return damaged;
    rest.remove_prefix(size);
    if (!roaring_bitmap_is_empty(chunk.get())) ids.chunks_[high] = std::move(chunk);
  }
  if (!rest.empty()) return damaged;
  return ids;
}

}  // namespace tamp
