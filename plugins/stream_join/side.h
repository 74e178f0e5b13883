#pragma once

#include <array>
#include <cstdint>

namespace tamp::stream_join {

// The numbers are stored.
enum class Side : uint8_t { kRight = 0, kLeft = 1 };
inline constexpr std::array kSides{Side::kLeft, Side::kRight};

constexpr Side Other(Side side) { return side == Side::kLeft ? Side::kRight : Side::kLeft; }

template <typename T>
struct BySide {
  T left{};
  T right{};

  T& operator[](Side side) { return side == Side::kLeft ? left : right; }
  const T& operator[](Side side) const { return side == Side::kLeft ? left : right; }
  bool operator==(const BySide&) const = default;
};

}  // namespace tamp::stream_join
