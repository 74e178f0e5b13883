#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "common/columnar/json/json_splitter.h"
#include "common/model/schema.h"

namespace tamp::json {

// Finds the columns for the fields of JSON objects, as MatchColumns does for a file. The schema must outlive it.
class FieldMatcher {
 public:
  explicit FieldMatcher(const Schema& schema);

  // Sets the token of each column that has a field; of two fields with one name the last counts. `unknown` gets the
  // names that no column has. It is an error if a loose name fits two columns, or two loose names fit one.
  Status Match(std::span<const Member> members, std::span<Token> row, std::vector<std::string_view>& unknown);

 private:
  struct Name {
    std::string text;
    int exact = -1;                           // The column of just this name.
    const std::vector<int>* loose = nullptr;  // Otherwise, those whose names are like it.
  };

  const Name& NameAt(size_t position, std::string_view text);
  Status MatchLoosely(const Member& member, const std::vector<int>& columns, std::span<Token> row,
                      std::vector<std::string_view>& unknown);

  const Schema& schema_;
  std::map<std::string, int, std::less<>> exact_;
  std::map<std::string, std::vector<int>, std::less<>> loose_;
  std::vector<Name> latest_;  // By position: a producer mostly keeps to one order.
  Name spare_;
  // Of the object that is being matched.
  std::vector<const Member*> filled_by_;
  std::vector<std::pair<const Member*, const std::vector<int>*>> loose_members_;
};

}  // namespace tamp::json
