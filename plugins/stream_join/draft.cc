#include "plugins/stream_join/draft.h"

#include <algorithm>
#include <utility>

#include "plugins/stream_join/bytes.h"

namespace tamp::stream_join {
namespace {

int64_t EntryBytes(std::string_view key) { return 400 + 2 * std::ssize(key); }

int64_t ElementBytes(const Element& element) { return 128 + std::ssize(element.headers) + std::ssize(element.value); }

bool IsOfSide(std::string_view key, Side side) { return key.starts_with(static_cast<char>(side)); }

}  // namespace

Draft::Draft(ListStore& store, const Contents& contents, const BySide<std::optional<int64_t>>& oldest)
    : store_(store), stored_(contents), stored_from_(oldest) {}

Result<std::vector<int64_t>> Draft::FindTimes(const ListKey& first, int64_t last_time) {
  std::vector<int64_t> times;
  if (stored_from_[first.side]) TAMP_TRY(store_.FindTimes(first, last_time, times));
  const auto end = added_.upper_bound(IndexKey({first.side, last_time, first.record_key}));
  for (auto key = added_.lower_bound(IndexKey(first)); key != end; ++key) {
    times.push_back(
        static_cast<int64_t>(ByteReader(std::string_view(*key).substr(key->size() - sizeof first.time)).BigEndian()));
  }
  std::ranges::sort(times);
  return times;
}

Result<Draft::Entry*> Draft::Load(const std::string& key) {
  auto entry = entries_.lower_bound(key);
  if (entry != entries_.end() && entry->first == key) return &entry->second;
  TAMP_ASSIGN(List list, stored_.lists == 0 ? List() : store_.Get(key));
  bytes_ += EntryBytes(key);
  for (const Element& element : list) bytes_ += ElementBytes(element);
  const Contents stored = Contents::Of(key, list);
  entry = entries_.emplace_hint(entry, key, Entry{std::move(list), stored});
  if (stored.lists > 0) filled_.insert(entry->first);
  return &entry->second;
}

Result<const List*> Draft::Get(const std::string& key) {
  TAMP_ASSIGN(const Entry* entry, Load(key));
  return &entry->list;
}

Status Draft::Append(const ListKey& key, Element element) {
  const std::string encoded = EncodeKey(key);
  TAMP_ASSIGN(Entry* const entry, Load(encoded));
  if (entry->list.empty()) {
    filled_.insert(entries_.find(encoded)->first);
    if (entry->stored.lists == 0) added_.insert(IndexKey(key));
  }
  bytes_ += ElementBytes(element);
  entry->list.push_back(std::move(element));
  entry->changed = true;
  return {};
}

void Draft::SetMatched(const std::string& key, size_t element) {
  Entry& entry = entries_.at(key);
  MarkMatched(entry.list.at(element));
  entry.changed = true;
}

// Leaves `next` at the side's first stored key for which the store has the last word.
Status Draft::SkipLoaded(Side side) {
  auto& [cursor, next] = stored_keys_[side];
  if (const std::optional<int64_t> from = stored_from_[side]; from && !cursor) {
    TAMP_ASSIGN(cursor, store_.KeysFrom(EncodeKey({side, *from})));
    TAMP_ASSIGN(next, cursor->Next());
  }
  while (next && entries_.contains(*next)) {
    TAMP_ASSIGN(next, cursor->Next());
  }
  if (next && !IsOfSide(*next, side)) next.reset();
  return {};
}

Result<std::optional<std::string>> Draft::Oldest(Side side) {
  TAMP_TRY(SkipLoaded(side));
  const std::optional<std::string>& stored = stored_keys_[side].next;
  const auto own = filled_.lower_bound(EncodeKey({side}));
  if (own == filled_.end() || !IsOfSide(*own, side) || (stored && *stored < *own)) return stored;
  return std::optional<std::string>(*own);
}

Result<List> Draft::Take(const std::string& key) {
  TAMP_ASSIGN(Entry* const entry, Load(key));
  List list = std::exchange(entry->list, {});
  for (const Element& element : list) bytes_ -= ElementBytes(element);
  filled_.erase(key);
  entry->changed = true;
  if (entry->stored.lists > 0) return list;
  TAMP_ASSIGN(const ListKey parts, DecodeKey(key));
  added_.erase(IndexKey(parts));
  entries_.erase(key);
  bytes_ -= EntryBytes(key);
  return list;
}

int64_t Draft::CountChanges() const {
  return std::ranges::count_if(entries_, [](const auto& entry) { return entry.second.changed; });
}

Contents Draft::contents() const {
  Contents all = stored_;
  for (const auto& [key, entry] : entries_) {
    if (entry.changed) (all -= entry.stored) += Contents::Of(key, entry.list);
  }
  return all;
}

Status Draft::VisitChanges(const Visitor& visit) const {
  for (const auto& [key, entry] : entries_) {
    if (entry.changed) TAMP_TRY(visit(key, entry.list));
  }
  return {};
}

Status Draft::VisitAll(const Visitor& visit) {
  TAMP_ASSIGN(const auto cursor, store_.KeysFrom(""));
  while (true) {
    TAMP_ASSIGN(const std::optional<std::string> key, cursor->Next());
    if (!key) break;
    if (entries_.contains(*key)) continue;
    TAMP_ASSIGN(const List list, store_.Get(*key));
    TAMP_TRY(visit(*key, list));
  }
  for (const std::string_view key : filled_) TAMP_TRY(visit(key, entries_.find(key)->second.list));
  return {};
}

}  // namespace tamp::stream_join
