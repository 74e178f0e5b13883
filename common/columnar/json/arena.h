#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <vector>

namespace tamp::json {

// Copies of texts, which stay where they are until Clear. A NUL follows each, and kPadding bytes after each can be
// read, so that a parser may work on them in place.
class Arena {
 public:
  static constexpr size_t kPadding = 64;

  std::string_view Copy(std::string_view text) {
    const size_t needed = text.size() + 1;
    while (current_ < blocks_.size() && used_ + needed + kPadding > blocks_[current_].size()) {
      ++current_;
      used_ = 0;
    }
    if (current_ == blocks_.size()) blocks_.emplace_back(std::max(kBlockBytes, needed + kPadding));
    char* const copy = blocks_[current_].data() + used_;
    *std::ranges::copy(text, copy).out = '\0';
    used_ += needed;
    return {copy, text.size()};
  }

  void Clear() {
    std::erase_if(blocks_, [](const std::vector<char>& block) { return block.size() > kBlockBytes; });
    current_ = used_ = 0;
  }

 private:
  static constexpr size_t kBlockBytes = size_t{64} << 10;

  std::vector<std::vector<char>> blocks_;
  size_t current_ = 0;
  size_t used_ = 0;
};

}  // namespace tamp::json
