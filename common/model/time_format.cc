#include "common/model/time_format.h"

#include <array>
#include <charconv>
#include <cmath>
#include <numeric>
#include <utility>

#include "common/base/text.h"
#include "common/model/date_pattern.h"

namespace tamp {
namespace {

constexpr int64_t kNanosPerMs = 1'000'000;

struct Unit {
  std::string_view name;
  int64_t nanos;
};
constexpr std::array<Unit, 7> kUnits{{{"DAYS", 86'400'000'000'000},
                                      {"HOURS", 3'600'000'000'000},
                                      {"MINUTES", 60'000'000'000},
                                      {"SECONDS", 1'000'000'000},
                                      {"MILLISECONDS", kNanosPerMs},
                                      {"MICROSECONDS", 1000},
                                      {"NANOSECONDS", 1}}};

// The parts of a format, whichever form it was written in.
struct Parts {
  std::string kind;
  std::string unit = "MILLISECONDS";
  std::string size = "1";
  std::string pattern;
  std::string zone;
};

Result<Parts> SplitColonForm(std::string_view format) {
  const std::vector<std::string> words = Split(format, ':');
  if (words.size() < 3) return Invalid("write size:unit:kind, such as 1:MILLISECONDS:EPOCH");
  return Parts{.kind = std::string(Trim(words[2])),
               .unit = std::string(Trim(words[1])),
               .size = std::string(Trim(words[0])),
               .pattern = Join({words.begin() + 3, words.end()}, ":")};
}

Result<Parts> SplitPipeForm(std::string_view format) {
  const std::vector<std::string> words = Split(format, '|');
  Parts parts{.kind = std::string(Trim(words[0]))};
  if (words.size() > (parts.kind == "TIMESTAMP" ? 1 : 3)) return Invalid("it has too many parts");
  const bool epoch = parts.kind == "EPOCH";
  if (words.size() > 1) (epoch ? parts.unit : parts.pattern) = Trim(words[1]);
  if (words.size() > 2) (epoch ? parts.size : parts.zone) = Trim(words[2]);
  return parts;
}

Result<Parts> SplitFormat(std::string_view format) {
  const bool colon_form = !format.empty() && format[0] >= '0' && format[0] <= '9';
  TAMP_ASSIGN(Parts parts, colon_form ? SplitColonForm(format) : SplitPipeForm(format));
  std::string_view pattern = Trim(parts.pattern);
  if (const size_t suffix = pattern.rfind("tz("); suffix != std::string_view::npos && pattern.ends_with(')')) {
    if (!parts.zone.empty()) return Invalid("it names two time zones");
    parts.zone = Trim(pattern.substr(suffix + 3, pattern.size() - suffix - 4));
    pattern = Trim(pattern.substr(0, suffix));
  }
  parts.pattern = std::string(pattern);
  return parts;
}

std::optional<int64_t> Scale(int64_t value, int64_t multiplier, int64_t divisor) {
  const __int128_t product = static_cast<__int128_t>(value) * multiplier;
  const __int128_t result = product / divisor - (product % divisor < 0 ? 1 : 0);
  if (result != static_cast<int64_t>(result)) return std::nullopt;
  return static_cast<int64_t>(result);
}

std::optional<int64_t> IntegerPart(std::string_view text) {
  const size_t point = text.find('.');
  if (point == std::string_view::npos || text.find_first_not_of("0123456789", point + 1) == std::string_view::npos) {
    if (const std::optional<int64_t> whole = ParseInteger(text.substr(0, point))) return whole;
  }
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size() || !(std::abs(value) < 0x1p63)) return std::nullopt;
  return static_cast<int64_t>(value);
}

}  // namespace

struct TimeFormat::Spec {
  Kind kind = Kind::kEpoch;
  std::string canonical;
  std::optional<EpochStep> step;
  DatePattern pattern;  // Writes every format that is not an epoch.
  bool reads_iso = false;
  cctz::time_zone zone = cctz::utc_time_zone();

  Status Set(const Parts& parts) {
    const std::optional<int64_t> size = ParseInteger(parts.size);
    if (!size || *size <= 0 || !std::in_range<int32_t>(*size)) return Invalid("its size must be a positive integer");
    const bool calendar_unit = parts.unit == "WEEKS" || parts.unit == "MONTHS" || parts.unit == "YEARS";
    if (!calendar_unit) TAMP_TRY(ParseTimeUnit(parts.unit));
    if (parts.kind == "SIMPLE_DATE_FORMAT") return SetPattern(parts);
    if (parts.kind != "EPOCH" && parts.kind != "TIMESTAMP") {
      return Invalid("its kind must be EPOCH, TIMESTAMP or SIMPLE_DATE_FORMAT");
    }
    if (!parts.pattern.empty() || !parts.zone.empty()) return Invalid("only SIMPLE_DATE_FORMAT takes a pattern");
    if (parts.kind == "TIMESTAMP") return SetTimestamp();
    canonical = fmt::format("EPOCH|{}|{}", parts.unit, *size);
    if (!calendar_unit) SetEpoch(static_cast<__int128_t>(*size) * ParseTimeUnit(parts.unit)->count());
    return {};
  }

  void SetEpoch(__int128_t nanos) {
    const int64_t common = std::gcd(static_cast<int64_t>(nanos % kNanosPerMs), kNanosPerMs);
    step = EpochStep{static_cast<int64_t>(nanos / common), kNanosPerMs / common};
    for (const Unit& unit : kUnits) {
      if (nanos % unit.nanos != 0) continue;
      canonical = fmt::format("EPOCH|{}|{}", unit.name, static_cast<int64_t>(nanos / unit.nanos));
      return;
    }
  }

  Status SetTimestamp() {
    kind = Kind::kTimestamp;
    canonical = "TIMESTAMP";
    step = EpochStep{};
    reads_iso = true;
    TAMP_ASSIGN(pattern, DatePattern::Parse("yyyy-MM-dd HH:mm:ss.SSS"));
    return {};
  }

  Status SetPattern(const Parts& parts) {
    kind = Kind::kPattern;
    reads_iso = parts.pattern.empty();
    if (!parts.zone.empty()) {
      TAMP_ASSIGN(zone, LoadZone(parts.zone));
    }
    TAMP_ASSIGN(pattern, DatePattern::Parse(reads_iso ? "yyyy-MM-dd'T'HH:mm:ss.SSSZZ" : parts.pattern));
    if (!pattern.SortsLikeTime()) {
      return Invalid("the pattern must sort like time, with year, month, day, hour, minute and second in that order");
    }
    // cctz calls a fixed zone Fixed/UTC+09:00:00.
    const std::string name = zone.name().starts_with("Fixed/") ? zone.name().substr(6, 9) : zone.name();
    canonical = fmt::format("SIMPLE_DATE_FORMAT|{}|{}", parts.pattern, name);
    return {};
  }
};

Result<std::chrono::nanoseconds> ParseTimeUnit(std::string_view name) {
  for (const Unit& unit : kUnits) {
    if (name == unit.name) return std::chrono::nanoseconds(unit.nanos);
  }
  return Invalid("{} is not a time unit: use NANOSECONDS, MICROSECONDS, MILLISECONDS, SECONDS, MINUTES, HOURS or DAYS",
                 Quoted(name));
}

std::optional<int64_t> ParseIsoMicros(std::string_view text) { return ParseIsoMicrosIn(text, cctz::utc_time_zone()); }

std::optional<int64_t> EpochStep::ToMs(int64_t steps) const { return Scale(steps, numerator, denominator); }
std::optional<int64_t> EpochStep::FromMs(int64_t ms) const { return Scale(ms, denominator, numerator); }

Result<TimeFormat> TimeFormat::Parse(std::string_view format) {
  const Result<Parts> parts = SplitFormat(Trim(format));
  auto spec = std::make_shared<Spec>();
  const Status status = parts.ok() ? spec->Set(*parts) : parts.status();
  if (!status.ok()) return status.In(fmt::format("{} is not a time format", Quoted(format)));
  return TimeFormat(std::move(spec));
}

TimeFormat::Kind TimeFormat::kind() const { return spec_->kind; }
const std::string& TimeFormat::canonical() const { return spec_->canonical; }
std::optional<EpochStep> TimeFormat::step() const { return spec_->step; }

Instant TimeFormat::StartOfDay(int32_t day) const {
  return cctz::convert(cctz::civil_second(cctz::civil_day() + day), spec_->zone);
}

Instant TimeFormat::FirstWritable(Instant from, Instant until) const {
  for (Instant low = from; low < until;) {
    const Instant middle = low + (until - low) / 2;
    if (const Result<Instant> kept = Read(Write(middle)); kept.ok() && *kept >= from) {
      until = middle;
    } else {
      low = middle + Millis(1);
    }
  }
  return until;
}

std::optional<Instant> TimeFormat::ReadIso(std::string_view text) const {
  const std::optional<int64_t> micros = ParseIsoMicrosIn(text, spec_->zone);
  if (!micros) return std::nullopt;
  return FromEpochMs(FloorTo(*micros, 1000) / 1000);
}

Result<Instant> TimeFormat::Read(std::string_view value) const {
  const Spec& spec = *spec_;
  if (spec.reads_iso) {
    if (const std::optional<Instant> time = ReadIso(value)) return *time;
  } else if (spec.kind == Kind::kPattern) {
    if (const std::optional<Instant> time = spec.pattern.Read(value, spec.zone)) return *time;
  }
  if (spec.step) {
    const std::optional<int64_t> steps = IntegerPart(value);
    if (const std::optional<int64_t> ms = steps ? spec.step->ToMs(*steps) : std::nullopt) return FromEpochMs(*ms);
  }
  return Invalid("{} is not a time in the format {}", Quoted(value), Printable(spec.canonical));
}

std::string TimeFormat::Write(Instant time) const {
  const Spec& spec = *spec_;
  if (spec.kind != Kind::kEpoch) return spec.pattern.Write(time, spec.zone);
  if (!spec.step) return {};
  const int64_t beyond_range = EpochMs(time) < 0 ? INT64_MIN : INT64_MAX;
  return std::to_string(spec.step->FromMs(EpochMs(time)).value_or(beyond_range));
}

}  // namespace tamp
