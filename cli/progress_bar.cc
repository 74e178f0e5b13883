#include "cli/progress_bar.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <mutex>

#include "common/base/text.h"

namespace tamp::cli {
namespace {

using Clock = std::chrono::steady_clock;

constexpr auto kRedrawInterval = std::chrono::milliseconds(80);

bool CanDraw() {
  const char* terminal = std::getenv("TERM");  // NOLINT(concurrency-mt-unsafe): nothing sets variables.
  return isatty(STDERR_FILENO) == 1 && (terminal == nullptr || std::string_view(terminal) != "dumb");
}

size_t TerminalColumns() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

void Draw(std::string_view line) { static_cast<void>(std::fputs(fmt::format("\r{}\x1b[K", line).c_str(), stderr)); }

}  // namespace

std::string ProgressLine(std::string_view label, int64_t done, int64_t total, size_t columns) {
  std::string line;
  if (total > 0) {
    const double part = std::clamp(static_cast<double>(done) / static_cast<double>(total), 0.0, 1.0);
    const size_t width = std::min<size_t>(24, columns / 4);
    const std::string filled(static_cast<size_t>(part * static_cast<double>(width)), '#');
    line = fmt::format("[{:.<{}}] {:>3}% {}", filled, width, static_cast<int>(part * 100), Printable(label));
  } else {
    line = done > 0 ? fmt::format("{} {}", Printable(label), done) : Printable(label);
  }
  // A line that reaches the last column wraps, and could then not be erased.
  return std::string(Prefix(line, std::max<size_t>(columns, 1) - 1));
}

struct ProgressBar::State {
  const bool enabled = CanDraw();
  std::mutex mutex;
  bool visible = false;
  Clock::time_point drawn_at;
};

ProgressBar::ProgressBar() : state_(std::make_unique<State>()) {}

ProgressBar::~ProgressBar() { Clear(); }

bool ProgressBar::enabled() const { return state_->enabled; }

void ProgressBar::Update(std::string_view label, int64_t done, int64_t total) {
  if (!state_->enabled) return;
  const std::scoped_lock lock(state_->mutex);
  const Clock::time_point now = Clock::now();
  if (state_->visible && now - state_->drawn_at < kRedrawInterval) return;
  Draw(ProgressLine(label, done, total, TerminalColumns()));
  state_->visible = true;
  state_->drawn_at = now;
}

void ProgressBar::Clear() {
  const std::scoped_lock lock(state_->mutex);
  if (state_->visible) Draw("");
  state_->visible = false;
}

}  // namespace tamp::cli
