#include "common/delta/vector_file.h"

#include <boost/crc.hpp>

#include <algorithm>

namespace tamp::delta {
namespace {

constexpr char kFileVersion = 1;
constexpr std::string_view kMagic = "\xd1\xd3\x39\x64";
constexpr std::string_view kZ85Digits =
    "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#";

void AppendBigEndian(uint32_t value, std::string& bytes) {
  for (int shift = 24; shift >= 0; shift -= 8) bytes.push_back(static_cast<char>(value >> shift));
}

}  // namespace

DeletionVector AppendVector(const RowIds& positions, int64_t version, std::string& file) {
  if (file.empty()) file.push_back(kFileVersion);
  const std::string body = std::string(kMagic) + positions.ToCanonicalBytes();
  const DeletionVector vector{version, std::ssize(file), std::ssize(body), positions.size()};
  boost::crc_32_type crc;
  crc.process_bytes(body.data(), body.size());
  AppendBigEndian(static_cast<uint32_t>(body.size()), file);
  file += body;
  AppendBigEndian(crc.checksum(), file);
  return vector;
}

std::string UuidAsZ85(std::string_view uuid) {
  std::string digits(uuid);
  std::erase(digits, '-');
  std::string text;
  for (size_t start = 0; start < digits.size(); start += 8) {
    uint64_t word = std::stoull(digits.substr(start, 8), nullptr, 16);
    for (int i = 0; i < 5; ++i, word /= kZ85Digits.size()) text.push_back(kZ85Digits[word % kZ85Digits.size()]);
    std::reverse(text.end() - 5, text.end());
  }
  return text;
}

}  // namespace tamp::delta
