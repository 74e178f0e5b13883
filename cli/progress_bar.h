#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace tamp::cli {

// One line on standard error, drawn only when that is a terminal and erased at the end. Safe from any thread.
class ProgressBar {
 public:
  ProgressBar();
  ~ProgressBar();

  // False where nothing would be drawn, so that costly figures need not be gathered.
  bool enabled() const;
  // Cheap to call often. `total` is 0 where it is not known.
  void Update(std::string_view label, int64_t done, int64_t total);
  // Erases the line, so that something else can be printed. The next Update draws it again.
  void Clear();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// The text of a bar, in fewer than `columns` characters.
std::string ProgressLine(std::string_view label, int64_t done, int64_t total, size_t columns);

}  // namespace tamp::cli
