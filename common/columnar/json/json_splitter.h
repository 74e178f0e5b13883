#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "common/base/status.h"
#include "common/columnar/json/arena.h"

namespace tamp::json {

// One value, not yet converted, so that a number keeps all its digits.
struct Token {
  enum class Kind : uint8_t {
    kNull,
    kBoolean,
    kNumber,
    kString,  // Its text is unescaped, and has no quotes.
    kObject,
    kArray,
    kBytes,  // A record's key or header.
  };

  std::string_view text;
  Kind kind = Kind::kNull;
};

struct Member {
  std::string_view name;
  Token value;
};

// Splits JSON into its top-level parts, and checks all of it. The text lies in an Arena. Tokens point into the text or
// into `unescaped`; names last only until the next call. An error reads "is not valid JSON", or the like.
class JsonSplitter {
 public:
  JsonSplitter();
  ~JsonSplitter();

  Status SplitObject(std::string_view text, Arena& unescaped, std::vector<Member>& members);
  // For the text of a kArray token. Tokens take many times the room of their text, so they are not collected.
  Status SplitArray(std::string_view text, Arena& unescaped, const std::function<void(const Token&)>& take);

 private:
  struct Parser;
  std::unique_ptr<Parser> parser_;
};

}  // namespace tamp::json
