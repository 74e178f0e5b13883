#pragma once

#include <map>
#include <string>
#include <string_view>

namespace tamp::test {

// It aborts if a parser breaks a promise, and says whether the input was accepted.
using FuzzTarget = bool (*)(std::string_view input);

// By name. Each has its first inputs in seeds/NAME.txt, one to a line, with \r and \n for line breaks.
const std::map<std::string, FuzzTarget>& FuzzTargets();

}  // namespace tamp::test
