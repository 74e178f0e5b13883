#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "cli/init/column_facts.h"
#include "common/columnar/input_file.h"

namespace tamp::init {

struct SurveyedColumn {
  std::string name;  // For the schema.
  std::string first_file;
  int64_t files = 0;  // How many have it.
  ColumnFacts facts;
};

// The columns of a set of files, in the order in which they were met.
class Survey {
 public:
  // Reads every row. An error names the file.
  Status Add(const InputFile& input);

  const std::vector<SurveyedColumn>& columns() const { return columns_; }
  int64_t files() const { return files_; }
  int64_t rows() const { return rows_; }

 private:
  Status AddFile(const InputFile& input);
  Status AddParquet(const InputFile& input);
  Status AddCsv(const InputFile& input);
  // The places in `columns_` of one file's columns, by the rules by which a load matches names.
  Result<std::vector<size_t>> Place(const std::vector<std::string>& names, const std::string& file);

  std::vector<SurveyedColumn> columns_;
  std::multimap<std::string, size_t> by_loose_name_;
  int64_t files_ = 0;
  int64_t rows_ = 0;
};

}  // namespace tamp::init
