#include "tests/support/files.h"

#include <cstdlib>

#include "common/base/ids.h"

namespace tamp::test {

TempDir::TempDir() : path_(std::filesystem::temp_directory_path() / ("tamp-test-" + IdSource::FromEntropy().Uuid())) {
  std::filesystem::create_directories(path_);
}

TempDir::~TempDir() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::filesystem::path SourceDir() { return TAMP_SOURCE_DIR; }

std::filesystem::path PublicDataDir() {
  const char* chosen = std::getenv("TAMP_TEST_DATA");
  return chosen != nullptr ? std::filesystem::path(chosen) : SourceDir().parent_path() / "shared" / "data";
}

}  // namespace tamp::test
