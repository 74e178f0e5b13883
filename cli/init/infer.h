#pragma once

#include <functional>
#include <string>
#include <vector>

#include "cli/init/proposal.h"

namespace tamp::init {

struct Inputs {
  size_t count = 0;
  // Called more than once for each file.
  std::function<Result<InputFile>(size_t index)> open;
  std::function<void(std::string_view stage, size_t files_done)> report;
};

struct Inferred {
  Proposal proposal;
  int64_t rows = 0;
  std::vector<std::string> warnings;  // What a load of the files will say, each for the first file that it is true of.
};

// Reads every row to choose a table, and then again as a load into that table would. So the files are known to load.
Result<Inferred> Infer(const Inputs& inputs, Wishes wishes);

}  // namespace tamp::init
