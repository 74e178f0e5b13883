#include "cli/servers.h"

#include <semaphore.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <thread>

#include "cli/plugin_loader.h"
#include "cli/plugins.h"
#include "cli/s3_flags.h"
#include "common/base/log.h"
#include "common/base/thread_loop.h"
#include "common/http/openapi.h"
#include "common/http/server.h"
#include "common/http/url.h"
#include "common/s3/failures.h"
#include "common/s3/store.h"
#include "common/sources/folders.h"
#include "common/stream/kafka.h"
#include "controller/controller.h"
#include "controller/rest/service.h"
#include "minion/routes.h"

namespace tamp::cli {
namespace {

constexpr Metric kMinionSlots{"tamp_minion_slots", "This minion's slots."};
constexpr Metric kMinionRunning{"tamp_minion_running", "Attempts that this minion is running."};
constexpr Metric kMinionMemory{"tamp_minion_memory_bytes", "This minion's resident memory."};
constexpr Metric kMinionMemoryLimit{"tamp_minion_memory_limit_bytes", "This minion's --memory-limit."};
constexpr Metric kBuild{"tamp_build_info", "Always 1. Its label is this server's version."};

constexpr Millis kCancelWait = std::chrono::seconds(3);

sem_t stop_requested;
std::atomic<int> stop_signal = 0;

// The same signal again ends the process at once.
void StopOnSignals() {
  sem_init(&stop_requested, 0, 0);
  struct sigaction action{};
  action.sa_handler = [](int signal) {
    stop_signal = signal;
    sem_post(&stop_requested);
  };
  action.sa_flags = static_cast<int>(SA_RESTART | SA_RESETHAND);
  for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
}

void AwaitStopRequest() {
  while (sem_wait(&stop_requested) != 0) {
  }
}

// An attempt that is stuck in a system call would keep the process for ever. Nothing that it has written counts yet.
void ExitSoonRegardless() {
  std::thread([] {
    std::this_thread::sleep_for(kCancelWait);
    LogWarning("exiting although a cancelled subtask has not stopped");
    std::_Exit(0);
  }).detach();
}

std::optional<std::string> EnvironmentVariable(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  return value == nullptr ? std::nullopt : std::optional<std::string>(value);
}

// A standalone's minion shares the controller's client, and with it the bound on uploads.
minion::DeepStoreOpener StoreOpener(const ServerOptions& options) {
  return
      [own = options.deep_store, flags = options.s3](std::string_view announced) -> Result<std::shared_ptr<DeepStore>> {
        if (own) return own;
        Result<s3::Settings> settings = flags;
        if (!settings.ok()) return OpenStore(announced, settings);
        TAMP_ASSIGN(const std::string uri, s3::AdoptAnnounced(announced, *settings));
        return OpenStore(uri, settings);
      };
}

// The members are in the order that they depend on each other.
class Process {
 public:
  Process(const ServerOptions& options, PluginSet plugins, std::unique_ptr<http::Server> server)
      : options_(options), plugins_(std::move(plugins)), server_(std::move(server)) {}

  ~Process() {
    s3::StopRetries();
    // First, so that requests which wait for the controller end and the server can close.
    loop_.Run([this] {
      controller_.reset();
      minion_.reset();
    });
    server_.reset();
  }

  Status Start() {
    metrics_.Fix(kBuild, {{"version", TAMP_VERSION}}, 1);
    if (options_.minion) TAMP_TRY(StartMinion(*options_.minion));
    if (options_.deep_store) {
      StartController();
    } else {
      ServeMinionRoutes();
    }
    // Log collectors mix the two streams.
    if (LogsJson()) {
      LogInfo("Listening on {}", UrlAt(options_.host));
    } else {
      fmt::print("Listening on {}\n", UrlAt(options_.host));
    }
    static_cast<void>(std::fflush(stdout));
    return {};
  }

  Status Wait() {
    AwaitStopRequest();
    Status outcome;
    loop_.Run([&] { outcome = fatal_; });
    TAMP_TRY(outcome);
    LogInfo("stopping");
    if (options_.minion) DrainMinion(stop_signal == SIGTERM ? options_.minion->drain_timeout : Millis(0));
    return {};
  }

 private:
  std::string UrlAt(const std::string& host) const {
    return http::BaseUrl(host, server_->port(), options_.security.tls != nullptr);
  }

  void Accept(std::function<http::Response(http::Request)> serve) {
    server_->Start([this, serve = std::move(serve)](http::Request request) {
      std::optional<http::Response> refusal =
          http::Refusal(options_.security.access, request, controller::RoleNeededFor(request));
      return refusal ? std::move(*refusal) : serve(std::move(request));
    });
  }

  static http::Route TextRoute(std::string_view pattern, std::string_view summary) {
    return {"GET", pattern, summary, {}, http::Content::kNone, http::Content::kText};
  }

  void AddProcessRoutes(http::Router& router, std::string title) {
    // It depends on nothing outside, as a restart would mend no outage.
    router.Add(TextRoute("/health/liveness", "Say whether this process works"), [this](const http::Request&) {
      loop_.Run([] {});
      return http::TextResponse("OK");
    });
    router.Add(TextRoute("/start-time", "Say when this process started"),
               [started = WallClock()](const http::Request&) { return http::TextResponse(FormatIso(started)); });
    router.Add(TextRoute("/uptime", "Say how many seconds this process has run"),
               [started = std::chrono::steady_clock::now()](const http::Request&) {
                 const auto passed =
                     std::chrono::floor<std::chrono::seconds>(std::chrono::steady_clock::now() - started);
                 return http::TextResponse(std::to_string(passed.count()));
               });
    router.Refuse({"GET",
                   "/appconfigs",
                   "There is no JVM to describe: see /cluster/configs, and tamp_build_info in /metrics",
                   {}});
    router.Refuse({"GET", "/loggers", "There are no named loggers: --log-level sets the one level", {}});
    router.Refuse({"GET",
                   "/metrics/gauge/{name}",
                   "Pinot's gauges do not exist under their names: read /metrics",
                   {http::InPath("name", "A gauge of Pinot's")}});
    http::AddOpenApiRoute(router, {std::move(title), TAMP_VERSION, controller::RoleNeededFor});
  }

  void DrainMinion(Millis patience) {
    const auto done = [this] {
      drained_ = true;
      sem_post(&stop_requested);
    };
    loop_.Run([&] {
      if (minion_->running() > 0 && patience > Millis(0))
        LogInfo("waiting up to {} for {} subtask(s)", FormatPeriod(patience), minion_->running());
      minion_->Drain(patience, done);
    });
    AwaitStopRequest();
    // Another kind of signal ends the wait, but the minion still has to say that it is not crashing.
    if (!drained_) loop_.Run([&] { minion_->Drain(Millis(0), done); });
    while (!drained_) AwaitStopRequest();
    loop_.Run([&] {
      if (minion_->running() > 0) ExitSoonRegardless();
    });
  }

  Status StartMinion(const MinionOptions& minion) {
    minion::Resources resources = minion.resources;
    resources.streams = streams_;
    resources.open_folder = [s3 = options_.s3](const std::string& address) { return sources::OpenFolder(address, s3); };
    resources.minion_name = fmt::format("Minion_{}_{}", options_.advertised_host, server_->port());
    metrics_.Fix(kMinionMemoryLimit, {}, static_cast<double>(resources.memory_bytes));
    TAMP_ASSIGN(minion::Runner runner, minion::MakeRunner(resources, plugins_, progress_, metrics_));
    const MinionRecord self{resources.minion_name, options_.advertised_host, server_->port(), minion.resources.slots,
                            minion.tags};
    loop_.Run([&] {
      minion_ =
          std::make_unique<minion::Minion>(minion::Environment{loop_, options_.connect, StoreOpener(options_), runner,
                                                               IdSource::FromEntropy(), self, minion::ResidentBytes});
    });
    return {};
  }

  void StartController() {
    const sources::Rules rules{options_.ingest_roots, options_.closed_folders, options_.s3};
    const auto list_folder = [rules](const SourceFolder& folder) { return sources::ListFolder(rules, folder); };
    const auto on_fatal = [this](const Status& error) {
      fatal_ = error;
      sem_post(&stop_requested);
    };
    loop_.Run([&] {
      controller_ = std::make_unique<controller::Controller>(
          controller::Environment{loop_,
                                  options_.connect,
                                  options_.deep_store,
                                  plugins_,
                                  metrics_,
                                  IdSource::FromEntropy(),
                                  UrlAt(options_.advertised_host),
                                  on_fatal,
                                  {streams_, health::CheckUrl, options_.metastore_address, list_folder},
                                  options_.s3.ok() ? s3::Announce(options_.deep_store->Uri(""), *options_.s3) : "",
                                  s3::IsOutage});
    });
    rest_ = std::make_unique<controller::RestService>(
        controller::Gate(loop_, controller_), options_.deep_store, metrics_, EnvironmentVariable,
        controller::Peers{options_.security.tls != nullptr, options_.security.authorities,
                          UrlAt(options_.advertised_host)},
        rules);
    AddProcessRoutes(rest_->router(), options_.minion ? "Tamp standalone" : "Tamp controller");
    if (options_.minion) minion::AddProgressRoutes(rest_->router(), progress_);
    Accept([this](http::Request request) { return rest_->Serve(std::move(request)); });
  }

  void ServeMinionRoutes() {
    AddProcessRoutes(minion_routes_, "Tamp minion");
    minion::AddProgressRoutes(minion_routes_, progress_);
    minion_routes_.Add(TextRoute("/health", "Say whether this minion can work"),
                       [this](const http::Request&) -> Result<http::Response> {
                         bool healthy = false;
                         loop_.Run([&] { healthy = minion_ && minion_->healthy(); });
                         if (!healthy) return Unavailable("this minion cannot reach the metastore or the deep store");
                         return http::TextResponse("OK");
                       });
    minion_routes_.Add(TextRoute("/metrics", "Get this process's metrics, for Prometheus"),
                       [this](const http::Request&) {
                         std::vector<GaugeReading> gauges;
                         loop_.Run([&] {
                           if (!minion_) return;
                           gauges = {{kMinionSlots, {}, static_cast<double>(minion_->slots())},
                                     {kMinionRunning, {}, static_cast<double>(minion_->running())}};
                         });
                         gauges.push_back({kMinionMemory, {}, static_cast<double>(minion::ResidentBytes())});
                         return http::Response{.content_type = kMetricsContentType, .body = metrics_.Render(gauges)};
                       });
    Accept([this](http::Request request) { return minion_routes_.Dispatch(std::move(request)); });
  }

  const ServerOptions& options_;
  const PluginSet plugins_;
  std::shared_ptr<stream::Clusters> streams_ = stream::MakeKafkaClusters();
  Metrics metrics_;
  minion::ProgressBoard progress_;
  Status fatal_;
  std::atomic<bool> drained_ = false;
  ThreadLoop loop_;
  std::unique_ptr<minion::Minion> minion_;
  std::unique_ptr<controller::Controller> controller_;
  std::unique_ptr<controller::RestService> rest_;
  http::Router minion_routes_;
  std::unique_ptr<http::Server> server_;
};

}  // namespace

Status Serve(const ServerOptions& options) {
  PluginSet plugins = BuiltInPlugins();
  if (options.plugin_dir) TAMP_TRY(LoadPlugins(*options.plugin_dir, plugins).In("--plugin-dir"));
  StopOnSignals();
  TAMP_ASSIGN(auto server, http::Server::Listen(options.host, options.port, {}, options.security.tls));
  Process process(options, std::move(plugins), std::move(server));
  TAMP_TRY(process.Start());
  return process.Wait();
}

}  // namespace tamp::cli
