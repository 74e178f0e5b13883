#include "plugins/minor_compaction/grouping.h"

#include <algorithm>

namespace tamp::minor_compaction {
namespace {

// With this many free segments left over, having fewer matters more than keeping merge buckets apart.
constexpr int64_t kCrowd = 32;
// An interrupted window spends no more of its rows' rewrites than this, as it may yet be joined to the next.
constexpr int32_t kRewritesWhileInterrupted = 2;

enum class Buckets : uint8_t { kApart, kIgnored };

enum class Ending : uint8_t {
  kOpen,         // It is the newest.
  kInterrupted,  // By late rows.
  kClosed,
};

struct Window {
  Group group;
  Ending ending = Ending::kOpen;
};

class Grouper {
 public:
  Grouper(std::vector<Piece> pieces, const Limits& limits) : pieces_(std::move(pieces)), limits_(limits) {}

  std::vector<Group> Run() {
    for (const Window& window : Windows(Buckets::kApart)) MergeWithin(window);
    if (std::ranges::count(pieces_, Standing::kFree, &Piece::standing) >= kCrowd) {
      for (const Window& window : Windows(Buckets::kIgnored)) MergeByTiers(window.group);
    }
    return std::move(chosen_);
  }

 private:
  static bool InPlay(const Piece& piece) {
    return piece.standing == Standing::kFree || piece.standing == Standing::kBusy;
  }

  // How the window that adds up to `sum` ends at `next`, if it does.
  std::optional<Ending> EndingAt(const Piece& sum, const Piece& next, Buckets buckets) const {
    if (next.standing == Standing::kLeaving) return Ending::kInterrupted;
    const Millis span = std::max(sum.time.end, next.time.end) - std::min(sum.time.start, next.time.start);
    if (!InPlay(next) || !next.follows || sum.rows + next.rows > limits_.rows ||
        sum.bytes + next.bytes > limits_.bytes || (limits_.span && span > *limits_.span)) {
      return Ending::kClosed;
    }
    if (buckets == Buckets::kIgnored || next.buckets == sum.buckets) return std::nullopt;
    return next.buckets.end > sum.buckets.end ? Ending::kClosed : Ending::kInterrupted;
  }

  // Busy pieces count, so that a window's bounds do not move while a part of it is being merged.
  std::vector<Window> Windows(Buckets buckets) const {
    std::vector<Window> windows;
    std::optional<Piece> sum;  // Of the last window, while it is open.
    for (size_t i = 0; i < pieces_.size(); ++i) {
      const Piece& piece = pieces_[i];
      if (const std::optional<Ending> ending = sum ? EndingAt(*sum, piece, buckets) : std::nullopt) {
        windows.back().ending = *ending;
        sum.reset();
      }
      if (sum) {
        sum->rows += piece.rows;
        sum->bytes += piece.bytes;
        sum->time = {std::min(sum->time.start, piece.time.start), std::max(sum->time.end, piece.time.end)};
        ++windows.back().group.end;
      } else if (InPlay(piece)) {
        sum = piece;
        windows.push_back({{i, i + 1}});
      }
    }
    return windows;
  }

  // The longest stretches of free pieces that have been rewritten fewer times than this.
  std::vector<Group> FreeStretches(Group within, int32_t rewrites = kMaxRewrites) const {
    std::vector<Group> stretches;
    for (size_t i = within.first; i < within.end; ++i) {
      if (pieces_[i].standing != Standing::kFree || pieces_[i].rewrites >= rewrites) continue;
      if (stretches.empty() || stretches.back().end != i) stretches.push_back({i, i});
      ++stretches.back().end;
    }
    return stretches;
  }

  void MergeWithin(const Window& window) {
    const std::vector<Group> free = FreeStretches(window.group);
    // Merging around a busy piece would cost its neighbours a second rewrite when it is free again.
    const bool all_free = !free.empty() && free.front().size() == window.group.size();
    if (all_free && window.ending == Ending::kClosed) Choose(window.group);
    if (all_free && window.ending == Ending::kInterrupted) {
      for (const Group& stretch : FreeStretches(window.group, kRewritesWhileInterrupted)) Choose(stretch);
    }
    MergeByTiers(window.group);
  }

  // A tier holds sizes within a factor of kFanIn, counted down from the limits. Each rewrite also moves a piece up, so
  // that tiny commits, and those whose rows are soon superseded, climb at the same pace.
  int32_t TierOf(const Piece& piece) const {
    int32_t tier = kMaxRewrites - 1;
    for (int64_t share = kFanIn; tier > piece.rewrites; share *= kFanIn, --tier) {
      if (piece.rows > limits_.rows / share || piece.bytes > limits_.bytes / share) break;
    }
    return tier;
  }

  // A *band* reaches to the last piece of the highest tier that is left, and takes in the smaller ones on the way.
  // So tiers fall from band to band, and a stretch at rest has fewer than kFanIn pieces for each tier.
  void MergeByTiers(Group within) {
    for (Group rest : FreeStretches(within)) {
      while (rest.size() >= kFanIn) {
        Group band = rest;
        int32_t top = -1;
        bool has_peer = false;
        for (size_t i = rest.first; i < rest.end; ++i) {
          const int32_t tier = TierOf(pieces_[i]);
          if (tier < top) continue;
          has_peer = tier == top;
          top = tier;
          band.end = i + 1;
        }
        rest.first = band.end;
        // A large piece is not rewritten for the sake of small ones alone.
        if (band.size() >= kFanIn) Choose({band.first, has_peer ? band.end : band.end - 1});
      }
    }
  }

  // In equal parts, if there are too many for one subtask.
  void Choose(Group group) {
    if (group.size() < 2) return;
    const size_t parts = (group.size() + kMaxInputs - 1) / kMaxInputs;
    for (size_t part = 0; part < parts; ++part) {
      chosen_.push_back({group.first + group.size() * part / parts, group.first + group.size() * (part + 1) / parts});
    }
    for (size_t i = group.first; i < group.end; ++i) pieces_[i].standing = Standing::kBusy;
  }

  std::vector<Piece> pieces_;
  const Limits& limits_;
  std::vector<Group> chosen_;
};

}  // namespace

bool IsSmall(const Piece& piece, const Limits& limits) {
  return piece.rows <= limits.rows / 2 && piece.bytes <= limits.bytes / 2;
}

std::vector<Group> ChooseGroups(std::vector<Piece> pieces, const Limits& limits) {
  return Grouper(std::move(pieces), limits).Run();
}

}  // namespace tamp::minor_compaction
