#include "tests/fuzz/targets.h"

#include "common/base/cron.h"
#include "common/catalog/records.h"
#include "common/http/multipart.h"
#include "common/http/tokens.h"
#include "common/model/expression.h"
#include "common/model/time_format.h"

namespace tamp::test {
namespace {

constexpr Instant kSomeTime = FromEpochMs(1'772'323'200'123);

bool FuzzPeriod(std::string_view input) {
  const Result<Millis> period = ParsePeriod(input);
  if (!period.ok()) return false;
  const Result<Millis> again = ParsePeriod(FormatPeriod(*period));
  // Parts that each fit 32 bits may add up to more days than do.
  TAMP_CHECK(again.ok() ? *again == *period : std::chrono::abs(*period) >= std::chrono::days(INT32_MAX));
  return true;
}

bool FuzzCron(std::string_view input) {
  const Result<CronSchedule> schedule = CronSchedule::Parse(input);
  if (!schedule.ok()) return false;
  if (const std::optional<Instant> next = schedule->NextAfter(kSomeTime)) {
    TAMP_CHECK(*next > kSomeTime && schedule->NextAfter(*next - Millis(1)) == next);
  }
  return true;
}

// A format, a tab and a value.
bool FuzzTimeFormat(std::string_view input) {
  const size_t tab = input.find('\t');
  const std::string_view value = input.substr(tab + 1);
  static_cast<void>(ParseIsoMicros(value));
  const Result<TimeFormat> format = TimeFormat::Parse(input.substr(0, tab));
  if (!format.ok()) return false;
  if (format->kind() == TimeFormat::Kind::kPattern || format->step())
    static_cast<void>(format->Read(format->Write(kSomeTime)));
  static_cast<void>(format->ReadIso(value));
  return format->Read(value).ok();
}

// Every operator as a call, and every name and text in quotes.
std::string Spelled(const Expression& expression) {
  using Kind = Expression::Kind;
  if (expression.kind == Kind::kNull) return "NULL";
  if (expression.kind == Kind::kString || expression.kind == Kind::kColumn) {
    const char quote = expression.kind == Kind::kString ? '\'' : '"';
    std::string text(1, quote);
    for (const char c : expression.text) text.append(c == quote ? 2 : 1, c);
    return text + quote;
  }
  if (expression.kind != Kind::kCall) return expression.text;
  std::vector<std::string> arguments;
  arguments.reserve(expression.arguments.size());
  for (const Expression& argument : expression.arguments) arguments.push_back(Spelled(argument));
  // The underscore keeps NOT from being read as the operator.
  const char* prefix = expression.function == Function::kNot && expression.text[0] != '_' ? "_" : "";
  return fmt::format("{}{}({})", prefix, expression.text, Join(arguments, ","));
}

bool FuzzExpression(std::string_view input) {
  const Result<Expression> expression = ParseExpression(input);
  if (!expression.ok()) return false;
  const std::string spelled = Spelled(*expression);
  const Result<Expression> again = ParseExpression(spelled);
  // Calls nest deeper, and take more room, than the operators that they stand for.
  TAMP_CHECK(again.ok() ? Spelled(*again) == spelled && ColumnsOf(*again) == ColumnsOf(*expression)
                        : expression->depth > 40 || spelled.size() > 100'000);
  return true;
}

// Hands over one byte at a time.
class Trickle : public http::StringSource {
 public:
  using StringSource::StringSource;
  Result<size_t> Read(std::span<char> into) override { return StringSource::Read(into.first(into.empty() ? 0 : 1)); }
};

// A content type, a line break and a body. How the body is cut into packets must make no difference.
bool FuzzMultipart(std::string_view input) {
  const size_t gap = input.find('\n');
  const auto read = [&](http::ByteSource& body) -> std::optional<std::string> {
    const http::Request request{.headers = {{"content-type", std::string(input.substr(0, gap))}}, .body = &body};
    const auto upload = http::OpenUpload(request);
    if (!upload.ok()) return std::nullopt;
    const Result<std::string> content = http::ReadAll(**upload, input.size());
    return content.ok() ? std::optional((*upload)->file_name() + "\n" + *content) : std::nullopt;
  };
  http::StringSource whole(input.substr(gap + 1));
  Trickle trickle(input.substr(gap + 1));
  const std::optional<std::string> file = read(whole);
  TAMP_CHECK(file == read(trickle));
  return file.has_value();
}

template <typename Record>
bool Rewrites(std::string_view input) {
  const Result<Record> record = Decode<Record>(input);
  if (!record.ok()) return false;
  const std::string written = Encode(*record);
  const Result<Record> again = Decode<Record>(written);
  TAMP_CHECK(again.ok() && Encode(*again) == written);
  return true;
}

template <typename... Records>
bool AnyRewrites(std::string_view input) {
  return (Rewrites<Records>(input) || ...);
}

bool FuzzTokens(std::string_view input) {
  const Result<http::Tokens> tokens = http::Tokens::Parse(input);
  if (tokens.ok()) static_cast<void>(tokens->RoleOf(input.substr(input.rfind('#') + 1)));
  return tokens.ok();
}

}  // namespace

const std::map<std::string, FuzzTarget>& FuzzTargets() {
  static const std::map<std::string, FuzzTarget> targets{
      {"period", FuzzPeriod},
      {"cron", FuzzCron},
      {"time_format", FuzzTimeFormat},
      {"expression", FuzzExpression},
      {"multipart", FuzzMultipart},
      {"tokens", FuzzTokens},
      {"record", AnyRewrites<Commit, Subtask, WorkOrder, Report, TableState, Segment, Schema, ArchivedCommit,
                             ControlsRecord, ScheduleMark, MinionRecord, MinionVitals, LeaderRecord, EpochRecord,
                             TableHead, CheckpointRecord, FileReference, ClusterIdentity, ClusterConfig>}};
  return targets;
}

}  // namespace tamp::test
