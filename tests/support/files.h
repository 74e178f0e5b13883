#pragma once

#include <filesystem>

namespace tamp::test {

// A fresh folder, removed with everything in it when this goes out of scope.
class TempDir {
 public:
  TempDir();
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;
  ~TempDir();

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

std::filesystem::path SourceDir();

// The public test files: $TAMP_TEST_DATA, or shared/data beside the checkout. Tests skip where it is absent.
std::filesystem::path PublicDataDir();

}  // namespace tamp::test
