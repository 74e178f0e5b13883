#include "cli/init/infer.h"

#include <arrow/record_batch.h>

#include <set>

#include "common/base/json.h"

namespace tamp::init {
namespace {

constexpr size_t kMostWarnings = 20;

Result<DefinitionPtr> Define(const Proposal& proposal) {
  TAMP_ASSIGN(const Json schema_document, ParseJsonObject(SchemaText(proposal)));
  TAMP_ASSIGN(const Json config_document, ParseJsonObject(TableConfigText(proposal)));
  TAMP_ASSIGN(TableConfig config, ParseTableConfig(config_document));
  TAMP_ASSIGN(Schema schema, ParseSchema(schema_document));
  return DefineTable(std::move(schema), std::move(config));
}

Result<Inferred> ProposeAndTry(const Inputs& inputs, const Survey& survey, const Wishes& wishes) {
  Inferred inferred;
  TAMP_ASSIGN(inferred.proposal, Propose(survey, wishes));
  TAMP_ASSIGN(const DefinitionPtr table, Define(inferred.proposal));
  std::set<std::string> said;
  for (size_t i = 0; i < inputs.count; ++i) {
    inputs.report("checking", i);
    TAMP_ASSIGN(const InputFile input, inputs.open(i));
    TAMP_ASSIGN(const auto reader, OpenInputFile(input, table));
    while (true) {
      TAMP_ASSIGN(const BatchPtr batch, reader->Next());
      if (!batch) break;
      inferred.rows += batch->num_rows();
    }
    for (const std::string& warning : reader->warnings()) {
      if (said.size() < kMostWarnings && said.insert(warning.substr(Printable(input.name).size())).second) {
        inferred.warnings.push_back(warning);
      }
    }
  }
  return inferred;
}

}  // namespace

Result<Inferred> Infer(const Inputs& inputs, Wishes wishes) {
  Survey survey;
  for (size_t i = 0; i < inputs.count; ++i) {
    inputs.report("reading", i);
    TAMP_ASSIGN(const InputFile input, inputs.open(i));
    TAMP_TRY(survey.Add(input));
  }
  Result<Inferred> inferred = ProposeAndTry(inputs, survey, wishes);
  const auto by_convention = [](const SurveyedColumn& column) { return column.facts.by_convention; };
  if (inferred.status().code() != Code::kInvalid || std::ranges::none_of(survey.columns(), by_convention))
    return inferred;
  // The column that showed a file's conventions may have turned out to be text, from which a load learns nothing.
  wishes.conventions = false;
  Result<Inferred> cautious = ProposeAndTry(inputs, survey, wishes);
  return cautious.ok() ? cautious : inferred;
}

}  // namespace tamp::init
