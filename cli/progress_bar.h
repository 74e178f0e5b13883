#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

namespace tamp::cli {

// One line on standard error, drawn only when that is a terminal and erased at the end. Safe from any thread.
class ProgressBar {
 public:
  ProgressBar();
  ~ProgressBar();

  // Cheap to call often. `total` is 0 where it is not known.
  void Update(std::string_view label, int64_t done, int64_t total);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tamp::cli
