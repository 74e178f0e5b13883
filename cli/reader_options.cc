#include "cli/reader_options.h"

#include "common/base/json.h"

namespace tamp::cli {

Result<StringMap> ReaderOptions(const Arguments& arguments) {
  const std::string prefix = "recordReader.prop.";
  const std::string flag = arguments.Describe("reader-options");
  TAMP_ASSIGN(const Json object, ParseJsonObject(arguments.Find("reader-options").value_or("{}")).In(flag));
  TAMP_ASSIGN(const StringMap given, ToStringMap(object).In(flag));
  StringMap options;
  for (const auto& [key, value] : given) options[key.starts_with(prefix) ? key : prefix + key] = value;
  if (const std::optional<std::string> format = arguments.Find("format")) options["inputFormat"] = *format;
  return options;
}

}  // namespace tamp::cli
