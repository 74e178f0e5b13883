#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace tamp::stream_join {

// Unsigned LEB128.
inline void PutVarint(uint64_t number, std::string& out) {
  for (; number >= 0x80; number >>= 7) out += static_cast<char>(number | 0x80);
  out += static_cast<char>(number);
}

inline void PutSized(std::string_view bytes, std::string& out) {
  PutVarint(bytes.size(), out);
  out += bytes;
}

// Eight bytes, which sort as the numbers do.
inline void PutBigEndian(uint64_t number, std::string& out) {
  for (int shift = 56; shift >= 0; shift -= 8) out += static_cast<char>(number >> shift);
}

// Reads what those wrote. Once the bytes have run out it gives zeros and empty texts, and is no longer `ok`.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : rest_(bytes) {}

  bool ok() const { return ok_; }
  bool done() const { return rest_.empty(); }

  std::string_view Take(uint64_t size) {
    if (size > rest_.size()) return Fail();
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return taken;
  }
  std::string_view Sized() { return Take(Varint()); }
  std::string_view Rest() { return Take(rest_.size()); }

  uint8_t Byte() {
    const std::string_view byte = Take(1);
    return byte.empty() ? 0 : static_cast<uint8_t>(byte.front());
  }

  uint64_t Varint() {
    uint64_t number = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const uint64_t byte = Byte();
      number |= (byte & 0x7f) << shift;
      if (byte < 0x80) return number;
    }
    return Fail().size();
  }

  uint64_t BigEndian() {
    uint64_t number = 0;
    for (const char byte : Take(8)) number = number << 8 | static_cast<uint8_t>(byte);
    return number;
  }

 private:
  std::string_view Fail() {
    ok_ = false;
    return rest_ = {};
  }

  std::string_view rest_;
  bool ok_ = true;
};

}  // namespace tamp::stream_join
