#include "common/http/router.h"

#include "tests/support/results.h"

namespace tamp::http {
namespace {

using test::FailsWith;
using test::Must;
using testing::ElementsAre;
using testing::HasSubstr;

Handler Says(const std::string& name) {
  return [name](const Request& request) {
    std::string text = name;
    for (const auto& [key, value] : request.params) text += fmt::format(" {}={}", key, value);
    return TextResponse(text);
  };
}

Response Ask(const Router& router, const std::string& method, std::string_view target) {
  return router.Dispatch(Must(MakeRequest(method, target)));
}

TEST(RequestTest, DecodesThePathAndTheQuery) {
  const Request request = Must(MakeRequest("GET", "/a%2Fb/c+d?x=1+2%2B3&x=%26&&flag=TRUE&bare&n=-4"));
  EXPECT_THAT(request.path, ElementsAre("a/b", "c+d"));
  EXPECT_THAT(request.QueryAll("x"), ElementsAre("1 2+3", "&"));
  EXPECT_EQ(request.Query("bare"), "");
  EXPECT_EQ(request.Query("absent"), std::nullopt);
  EXPECT_TRUE(Must(request.QueryFlag("flag", false)));
  EXPECT_EQ(Must(request.QueryInteger("n", 0)), -4);
  EXPECT_EQ(Must(request.QueryInteger("absent", 7)), 7);
  EXPECT_THAT(request.QueryFlag("n", false), FailsWith(Code::kInvalid, "parameter n"));
  EXPECT_THAT(request.QueryInteger("flag", 0), FailsWith(Code::kInvalid, "parameter flag"));
}

TEST(RequestTest, TakesAWholeUrlButNoBadEscape) {
  EXPECT_EQ(Must(MakeRequest("GET", "http://tamp:9000/health?a=b")).target, "/health?a=b");
  EXPECT_THAT(MakeRequest("GET", "/a%zz"), FailsWith(Code::kInvalid, "a%zz"));
  EXPECT_THAT(MakeRequest("GET", "/a?b=100%"), FailsWith(Code::kInvalid, "100%"));
  EXPECT_THAT(MakeRequest("OPTIONS", "*"), FailsWith(Code::kInvalid, "not a path"));
}

TEST(ResponseTest, AnErrorSurvivesTheRoundTrip) {
  for (const Code code :
       {Code::kInvalid, Code::kNotFound, Code::kConflict, Code::kTooLarge, Code::kUnavailable, Code::kInternal}) {
    EXPECT_THAT(StatusOfResponse(ErrorResponse(Status(code, "a \"b\""))), FailsWith(code, "a \"b\""));
  }
  EXPECT_EQ(ErrorResponse(NotFound("\xff")).body, "{\"code\":404,\"error\":\"\xEF\xBF\xBD\"}");
  EXPECT_THAT(StatusOfResponse({.status = 502, .body = "<html>"}), FailsWith(Code::kUnavailable, "502: '<html>'"));
}

TEST(ReadAllTest, StopsAtItsLimit) {
  StringSource fits("12345");
  StringSource too_long("123456");
  EXPECT_EQ(Must(ReadAll(fits, 5)), "12345");
  EXPECT_THAT(ReadAll(too_long, 5), FailsWith(Code::kTooLarge, "5 B"));
}

TEST(RouterTest, TheLeftmostLiteralWins) {
  Router router;
  router.Add({"GET", "/tasks/{type}/{table}/state", "A route", {InPath("type", "A name"), InPath("table", "A name")}},
             Says("of table"));
  router.Add({"GET", "/tasks/task/{task}/state", "A route", {InPath("task", "A name")}}, Says("of task"));
  router.Add({"GET", "/tasks/{type}/tasks/state", "A route", {InPath("type", "A name")}}, Says("of all"));
  router.Add({"GET", "/", "A route", {}}, Says("root"));
  EXPECT_EQ(Ask(router, "GET", "/tasks/task/tasks/state").body, "of task task=tasks");
  EXPECT_EQ(Ask(router, "GET", "/tasks/M/tasks/state").body, "of all type=M");
  EXPECT_EQ(Ask(router, "HEAD", "/tasks/M/a%2Fb/state/").body, "of table table=a/b type=M");
  EXPECT_EQ(Ask(router, "GET", "/").body, "root");
}

TEST(RouterTest, ALiteralOfAnotherMethodHidesNoName) {
  Router router;
  router.Add({"POST", "/tables/validate", "A route", {}}, Says("validate"));
  router.Add({"GET", "/tables/{name}", "A route", {InPath("name", "A name")}}, Says("get"));
  EXPECT_EQ(Ask(router, "GET", "/tables/validate").body, "get name=validate");
  const Response refused = Ask(router, "PUT", "/tables/validate");
  EXPECT_EQ(refused.status, 405);
  EXPECT_EQ(Lookup(refused.headers, "Allow"), "GET, POST");
  EXPECT_EQ(Ask(router, "GET", "/nothing").status, 404);
}

TEST(RouterTest, DeletingASegmentWithNoNameDeletesNothing) {
  Router router;
  router.Add({"DELETE", "/segments/{table}", "A route", {InPath("table", "A name")}}, Says("all"));
  router.Add(
      {"DELETE", "/segments/{table}/{segment}", "A route", {InPath("table", "A name"), InPath("segment", "A name")}},
      Says("one"));
  EXPECT_EQ(Ask(router, "DELETE", "/segments/events/").status, 404);
}

TEST(RouterTest, ARouteThatIsNotDescribedCannotBeMade) {
  EXPECT_DEATH(Route("GET", "/tables", "", {}), "summary");
  EXPECT_DEATH(Route("GET", "/tables/{name}", "Get it", {}), "Placeholders");
  EXPECT_DEATH(Route("GET", "/tables", "Get it", {InPath("name", "A name")}), "Placeholders");
}

TEST(RouterTest, ErrorsAndExceptionsBecomeReplies) {
  Router router;
  router.Add({"GET", "/error", "A route", {}}, [](const Request&) { return Conflict("taken"); });
  router.Add({"GET", "/throw", "A route", {}}, [](const Request&) -> Response { throw std::runtime_error("thrown"); });
  EXPECT_EQ(Ask(router, "GET", "/error").body, R"({"code":409,"error":"taken"})");
  EXPECT_THAT(Ask(router, "GET", "/throw").body, testing::AllOf(HasSubstr("500"), HasSubstr("thrown")));
}

}  // namespace
}  // namespace tamp::http
