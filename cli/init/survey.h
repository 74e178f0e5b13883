#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "cli/init/column_facts.h"
#include "common/columnar/input_format.h"

namespace tamp::init {

struct SurveyedColumn {
  std::string name;  // For the schema.
  std::string first_file;
  int64_t files = 0;  // How many have it.
  ColumnFacts facts;
  int64_t latest_file = 0;     // The number of the last that has it,
  int64_t filled_earlier = 0;  // and `filled_rows` before that one.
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
  Status AddParquet(const InputContent& content);
  Status AddCsv(const InputContent& content);
  Status AddJson(const InputContent& content);
  Status AddAvro(const InputContent& content);
  Status AddFolders(const StringMap& options, int64_t rows);
  // The places in `columns_` of the columns of one file or record, by the rules by which a load matches names.
  Result<std::vector<size_t>> Place(const std::vector<std::string>& names);

  std::vector<SurveyedColumn> columns_;
  std::multimap<std::string, size_t> by_loose_name_;
  std::string file_;  // That is being read.
  int64_t files_ = 0;
  int64_t rows_ = 0;
};

}  // namespace tamp::init
