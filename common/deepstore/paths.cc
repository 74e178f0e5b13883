#include "common/deepstore/paths.h"

#include "common/base/text.h"

namespace tamp {

Status CheckStorePath(std::string_view path) {
  for (const std::string& part : Split(path, '/')) {
    if (part.empty() || part == "." || part == ".." || part.find('\0') != std::string::npos) {
      return Invalid("{} is not a path inside the deep store", Quoted(path));
    }
  }
  return {};
}

}  // namespace tamp
