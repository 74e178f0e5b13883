#include "cli/command_line.h"

#include <fstream>

#include "cli/api_client.h"
#include "cli/settings_file.h"
#include "tests/support/files.h"
#include "tests/support/results.h"

namespace tamp::cli {
namespace {

using test::FailsWith;
using test::Must;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

auto Refused(const std::string& text) { return FailsWith(Code::kInvalid, text); }

class CommandLineTest : public testing::Test {
 protected:
  Result<Invocation> Parse(std::string_view line, const StringMap& environment = {}) const {
    return ParseCommandLine(program_, line.empty() ? std::vector<std::string>() : Split(line, ' '), environment);
  }
  Arguments Read(std::string_view line, const StringMap& environment = {}) const {
    return Must(Parse(line, environment)).arguments;
  }
  std::string Config(std::string_view text) const {
    const std::string path = folder_.path() / "tamp.conf";
    std::ofstream(path, std::ios::binary) << text;
    return path;
  }

  test::TempDir folder_;
  Program program_{.version = "1.2.3",
                   .commands = {
                       {.name = "serve",
                        .summary = "Serve. At length.",
                        .flags = {{.name = "data-dir", .value_name = "DIR", .help = "Where", .required = true},
                                  {.name = "port", .value_name = "N", .help = "Which", .fallback = "9000"}}},
                       {.name = "table drop",
                        .summary = "Drop",
                        .operands = "TABLE [MORE]",
                        .min_operands = 1,
                        .max_operands = 2,
                        .flags = {{.name = "yes", .help = "Sure"}}},
                   }};
};

TEST_F(CommandLineTest, ReadsFlagsAndOperandsInAnyOrder) {
  EXPECT_EQ(Read("serve --port -1 --data-dir=a=b").flags,
            (StringMap{{"data-dir", "a=b"}, {"log-format", "text"}, {"log-level", "info"}, {"port", "-1"}}));
  const Invocation drop = Must(Parse("table drop --yes - -- --help"));
  EXPECT_EQ(drop.command->name, "table drop");
  EXPECT_TRUE(drop.arguments.Switch("yes"));
  EXPECT_THAT(drop.arguments.operands, ElementsAre("-", "--help"));
  EXPECT_FALSE(Read("table drop t").Switch("yes"));
}

TEST_F(CommandLineTest, AFlagBeatsAVariableWhichBeatsTheFile) {
  const std::string file = Config("data-dir = file\nport = 1\nlog-level = debug\nyes = true\n");
  const Arguments arguments =
      Read("serve --data-dir typed",
           {{"TAMP_CONFIG", file}, {"TAMP_DATA_DIR", "variable"}, {"TAMP_PORT", "x"}, {"TAMP_LOG_LEVEL", ""}});
  EXPECT_EQ(arguments.Text("data-dir"), "typed");
  EXPECT_THAT(arguments.Integer("port", 0, 9), Refused("--port (from TAMP_PORT): 'x'"));
  EXPECT_EQ(arguments.Text("log-level"), "debug");
  EXPECT_EQ(arguments.Find("yes"), std::nullopt);
  EXPECT_TRUE(Read("table drop t", {{"TAMP_YES", "1"}}).Switch("yes"));
  EXPECT_FALSE(Read("table drop t --yes=false", {{"TAMP_YES", "1"}}).Switch("yes"));
}

TEST_F(CommandLineTest, IgnoresThePortThatKubernetesSetsForAService) {
  EXPECT_EQ(Read("serve --data-dir d", {{"TAMP_PORT", "tcp://127.0.0.1:1"}}).Text("port"), "9000");
}

TEST_F(CommandLineTest, NamesEachMistake) {
  EXPECT_THAT(Parse(""), Refused("table drop"));
  EXPECT_THAT(Parse("serv"), Refused("unknown command 'serv'"));
  EXPECT_THAT(Parse("help serv"), Refused("unknown command 'serv'"));
  EXPECT_THAT(Parse("table"), Refused("needs one of drop"));
  EXPECT_THAT(Parse("table make"), Refused("unknown command 'table make'"));
  EXPECT_THAT(Parse("--port 1 serve"), Refused("command before '--port'"));
  EXPECT_THAT(Parse("serve --data d"), Refused("unknown flag '--data'. See 'tamp serve --help'"));
  EXPECT_THAT(Parse("table drop t -y"), Refused("unknown flag '-y'"));
  EXPECT_THAT(Parse("serve"), Refused("--data-dir DIR is required"));
  EXPECT_THAT(Parse("serve --data-dir"), Refused("--data-dir"));
  EXPECT_THAT(Parse("serve --data-dir="), Refused("--data-dir"));
  EXPECT_THAT(Parse("serve --data-dir --port=1"), Refused("--data-dir"));
  EXPECT_THAT(Parse("serve --data-dir a --data-dir b"), Refused("--data-dir is given twice"));
  EXPECT_THAT(Parse("table drop"), Refused("expected TABLE"));
  EXPECT_THAT(Parse("table drop a b \x1b"), Refused("unexpected argument '\\x1b'"));
  EXPECT_THAT(Parse("table drop t", {{"TAMP_YES", "maybe"}}), Refused("TAMP_YES"));
  EXPECT_THAT(Parse("serve --config " + Config("prot = 1")), Refused("tamp.conf': unknown key 'prot'"));
  EXPECT_THAT(Parse("serve --config " + folder_.path().string()), Refused("Is a directory"));
}

TEST_F(CommandLineTest, HelpNeedsNoRequiredFlag) {
  EXPECT_EQ(Must(Parse("--version")).text, "tamp 1.2.3\n");
  EXPECT_THAT(Must(Parse("--help")).text, AllOf(HasSubstr("table drop  Drop"), Not(HasSubstr("At length"))));
  EXPECT_EQ(Must(Parse("help")).text, Must(Parse("-h")).text);
  EXPECT_THAT(Must(Parse("table --help")).text, AllOf(HasSubstr("drop"), Not(HasSubstr("serve"))));
  const Invocation help = Must(Parse("serve --bogus --help"));
  EXPECT_EQ(help.command, nullptr);
  EXPECT_THAT(help.text, AllOf(HasSubstr("Usage: tamp serve --data-dir DIR [FLAGS]\n"), HasSubstr("At length"),
                               HasSubstr("Which (default: 9000)"), HasSubstr("--log-level")));
  EXPECT_EQ(Must(Parse("help serve")).text, help.text);
}

TEST(SettingsTest, ReadsFilesAsPeopleSaveThem) {
  const StringMap expected = {{"port", "1"}, {"data-dir", "a #b"}, {"zk", "h:1/a#b=c"}};
  EXPECT_EQ(
      Must(ParseSettings("\xEF\xBB\xBF# note\r\nport=1 # why\r\n\r\n data-dir = \"a #b\" # why\r\nzk = h:1/a#b=c")),
      expected);
  EXPECT_EQ(Must(ParseSettings("\xEF\xBB\xBF\r\n{\"port\": 1, \"data-dir\": \"a #b\", \"zk\": \"h:1/a#b=c\"}\r\n")),
            expected);
  EXPECT_THAT(ParseSettings("\nport: 1"), Refused("line 2"));
  EXPECT_THAT(ParseSettings("a=1\na=2"), Refused("'a' is set twice"));
  EXPECT_THAT(ParseSettings(R"({"tags": ["a"]})"), Refused("'tags'"));
  EXPECT_THAT(ParseSettings("\xFF\xFEp"), Refused("UTF-16"));
}

TEST(ApiClientTest, TakesAddressesAsPeopleTypeThem) {
  EXPECT_EQ(Must(ApiClient::For("localhost:9000/")).url(), "http://localhost:9000");
  EXPECT_EQ(Must(ApiClient::For("HTTPS://localhost/tamp/")).url(), "https://localhost/tamp");
  for (const char* bad : {"", "9000", ":9000", "localhost:x", "localhost:70000", "ftp://localhost", "a b"}) {
    EXPECT_THAT(ApiClient::For(bad).status(), Refused("not an address")) << bad;
  }
}

TEST(ApiClientTest, ARawNameMustMeanOneTable) {
  const std::vector<std::string> tables = {"a_OFFLINE", "a_b_REALTIME", "c_OFFLINE", "c_REALTIME"};
  EXPECT_EQ(Must(MatchTable("a", tables)), "a_OFFLINE");
  EXPECT_EQ(Must(MatchTable("c_REALTIME", tables)), "c_REALTIME");
  EXPECT_THAT(MatchTable("c", tables), Refused("write c_OFFLINE or c_REALTIME"));
  EXPECT_THAT(MatchTable("a_REALTIME", tables), FailsWith(Code::kNotFound, "'a_REALTIME'"));
}

}  // namespace
}  // namespace tamp::cli
