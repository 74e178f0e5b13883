#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "cli/command.h"
#include "cli/s3_flags.h"
#include "cli/servers.h"
#include "common/base/cores.h"
#include "common/metastore/embedded.h"
#include "common/metastore/zookeeper.h"

namespace tamp::cli {
namespace {

using Flags = std::vector<Flag>;

Flags Concatenate(std::initializer_list<Flags> groups) {
  Flags all;
  for (const Flags& group : groups) all.insert(all.end(), group.begin(), group.end());
  return all;
}

Flags ServerFlags(const char* port) {
  return Concatenate({{{"port", "PORT", "The port to listen on; 0 picks a free one", port},
                       {"host", "ADDRESS", "The address to listen on", "127.0.0.1"},
                       {"advertised-host", "HOST",
                        "How other servers reach this one; by default --host, or the host name for 0.0.0.0"},
                       {"plugin-dir", "DIR", "Load task types from each *.so in this folder"}},
                      SecurityFlags()});
}

Flags ZooKeeperFlags() {
  return {{.name = "zk",
           .value_name = "HOST:PORT/ROOT",
           .help = "ZooKeeper; separate several hosts with commas",
           .required = true},
          {"zk-session-timeout", "PERIOD", "How long a silent server keeps its place in the cluster", "10s"},
          {"zk-auth", "USER:PASSWORD", "Keep the cluster's nodes to this digest login. Best given as TAMP_ZK_AUTH"}};
}

Flags MinionFlags() {
  return {{"slots", "N", "How many subtasks run at once", "2"},
          {"threads", "N", "Threads for each subtask; by default one for each core"},
          {"memory-limit", "SIZE", "Memory for the whole process, shared between its slots", "1G"},
          {"drain-timeout", "PERIOD", "How long running subtasks may go on after SIGTERM", "25s"},
          {"tags", "A,B", "Run the tasks whose minionInstanceTag is one of these", kUntaggedMinion}};
}

Flags ControllerFlags() {
  return {{"ingest-roots", "DIR,DIR",
           "Let /ingestFromURI and imports read local files under these folders; by default none"}};
}

Result<std::string> RealFolder(const std::string& folder) {
  std::error_code error;
  const std::filesystem::path real = std::filesystem::canonical(folder, error);
  if (error) return Invalid("{}: {}", Quoted(folder), error.message());
  if (!std::filesystem::is_directory(real, error)) return Invalid("{} is not a folder", Quoted(folder));
  return real.string();
}

Status ReadControllerFlags(const Arguments& arguments, ServerOptions& options) {
  for (const std::string& folder : SplitCommaList(arguments.Find("ingest-roots").value_or(""))) {
    TAMP_ASSIGN(std::string root, RealFolder(folder).In(arguments.Describe("ingest-roots")));
    options.ingest_roots.push_back(std::move(root));
  }
  return {};
}

std::string HostName() {
  std::array<char, 256> name{};
  return gethostname(name.data(), name.size() - 1) == 0 ? name.data() : "localhost";
}

Result<ServerOptions> ReadServerFlags(const Arguments& arguments) {
  ServerOptions options{.host = arguments.Text("host"), .plugin_dir = arguments.Find("plugin-dir")};
  TAMP_ASSIGN(const int64_t port, arguments.Integer("port", 0, 65535));
  options.port = static_cast<int>(port);
  const bool any_address = options.host == "0.0.0.0" || options.host == "::";
  options.advertised_host = arguments.Find("advertised-host").value_or(any_address ? HostName() : options.host);
  TAMP_ASSIGN(options.security, ReadSecurityFlags(arguments, options.host, options.advertised_host));
  return options;
}

Result<Connector> ReadZooKeeperFlags(const Arguments& arguments) {
  TAMP_ASSIGN(const Millis timeout, arguments.Period("zk-session-timeout"));
  if (timeout <= Millis(0) || timeout > std::chrono::hours(1))
    return Invalid("--zk-session-timeout must be from 1s to 1h");
  const std::optional<std::string> login = arguments.Find("zk-auth");
  if (login && (login->find(':') == std::string::npos || login->starts_with(':') || login->ends_with(':')))
    return Invalid("{} must read USER:PASSWORD", arguments.Describe("zk-auth"));
  return ZooKeeperConnector(arguments.Text("zk"), timeout, login.value_or("")).In("--zk");
}

Result<MinionOptions> ReadMinionFlags(const Arguments& arguments, std::string work_dir) {
  TAMP_ASSIGN(const int64_t slots, arguments.Integer("slots", 1, 1024));
  TAMP_ASSIGN(const int64_t threads, arguments.Find("threads") ? arguments.Integer("threads", 1, 1024) : UsableCores());
  TAMP_ASSIGN(const int64_t memory, arguments.Size("memory-limit"));
  MinionOptions options{{std::move(work_dir), static_cast<int>(slots), static_cast<int>(threads), memory},
                        SplitCommaList(arguments.Text("tags"))};
  TAMP_ASSIGN(options.drain_timeout, arguments.Period("drain-timeout"));
  if (options.drain_timeout < Millis(0) || options.drain_timeout > std::chrono::hours(24))
    return Invalid("--drain-timeout must be from 0s to 24h");
  if (options.tags.empty()) options.tags = {kUntaggedMinion};
  return options;
}

Result<s3::Settings> ReadMinionS3Flags(const Arguments& arguments, const minion::Resources& resources) {
  TAMP_ASSIGN(s3::Settings settings, ReadS3Flags(arguments));
  settings.scratch_dir = resources.work_dir;
  settings.memory_bytes = resources.memory_bytes;
  return settings;
}

Status RunStandalone(const Arguments& arguments) {
  TAMP_ASSIGN(ServerOptions options, ReadServerFlags(arguments));
  TAMP_TRY(ReadControllerFlags(arguments, options));
  const std::filesystem::path folder = arguments.Text("data-dir");
  TAMP_ASSIGN(const MinionOptions minion, ReadMinionFlags(arguments, folder / "work"));
  options.minion = minion;
  options.s3 = ReadMinionS3Flags(arguments, minion.resources);
  TAMP_ASSIGN(options.deep_store, OpenStore(arguments.Find("deep-store").value_or(folder / "deep-store"), options.s3));
  TAMP_ASSIGN(auto storage, OpenRocksStorage(folder / "metastore"));
  TAMP_ASSIGN(const auto metastore, EmbeddedMetastore::Open(std::move(storage)));
  options.metastore_address = folder / "metastore";
  TAMP_ASSIGN(options.closed_folders.emplace_back(), RealFolder(options.metastore_address));
  options.connect = [metastore](Callback on_expired) { return metastore->Connect(std::move(on_expired)); };
  return Serve(options);
}

Status RunController(const Arguments& arguments) {
  TAMP_ASSIGN(ServerOptions options, ReadServerFlags(arguments));
  TAMP_ASSIGN(options.connect, ReadZooKeeperFlags(arguments));
  TAMP_TRY(ReadControllerFlags(arguments, options));
  options.metastore_address = arguments.Text("zk");
  options.s3 = ReadS3Flags(arguments);
  TAMP_ASSIGN(options.deep_store, OpenStore(arguments.Text("deep-store"), options.s3).In("--deep-store"));
  return Serve(options);
}

Status RunMinion(const Arguments& arguments) {
  TAMP_ASSIGN(ServerOptions options, ReadServerFlags(arguments));
  TAMP_ASSIGN(options.connect, ReadZooKeeperFlags(arguments));
  TAMP_ASSIGN(const MinionOptions minion, ReadMinionFlags(arguments, arguments.Text("work-dir")));
  options.minion = minion;
  options.s3 = ReadMinionS3Flags(arguments, minion.resources);
  return Serve(options);
}

Flags Required(const char* name, const char* value_name, const char* help) {
  return {{.name = name, .value_name = value_name, .help = help, .required = true}};
}

}  // namespace

void AddServerCommands(std::vector<Command>& commands) {
  commands.push_back(
      {.name = "standalone",
       .summary = "Run a controller and a minion in one process, with no ZooKeeper",
       .flags = Concatenate(
           {Required("data-dir", "DIR", "Where everything is stored"),
            {{"deep-store", "URI", "Keep the tables here, such as s3://BUCKET/PREFIX, and not under --data-dir"}},
            ServerFlags("9000"),
            ControllerFlags(),
            MinionFlags(),
            WithS3Flags({})}),
       .run = RunStandalone});
  commands.push_back(
      {.name = "controller",
       .summary = "Run a controller: it plans tasks, commits their results and serves the REST API",
       .flags = Concatenate(
           {ZooKeeperFlags(),
            Required("deep-store", "URI",
                     "Where the tables are: s3://BUCKET/PREFIX, or a folder at the same path on every server"),
            ServerFlags("9000"), ControllerFlags(), WithS3Flags({})}),
       .run = RunController});
  commands.push_back(
      {.name = "minion",
       .summary = "Run a minion: it executes subtasks",
       .flags = Concatenate({ZooKeeperFlags(),
                             Required("work-dir", "DIR", "Scratch space; it holds nothing that has to last"),
                             ServerFlags("9514"), MinionFlags(), WithS3Flags({})}),
       .run = RunMinion});
}

}  // namespace tamp::cli
