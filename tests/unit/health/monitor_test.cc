#include "common/base/text.h"
#include "common/health/prober.h"
#include "tests/unit/health/fixture.h"

namespace tamp::health {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using enum State;

constexpr Millis kForEver = std::chrono::hours(1000);

TEST_F(MonitorTest, ProbesANewTargetAtOnceAndAHealthyOneNever) {
  peers_["down"].answer = Unavailable("refused");
  Track({"known"}, true);
  Track({"known", "up", "down"});
  EXPECT_EQ(StateOf("known"), kHealthy);
  EXPECT_EQ(StateOf("up"), kUnprobed);
  loop_.RunFor(0ms);
  EXPECT_EQ(StateOf("up"), kHealthy);
  EXPECT_EQ(StateOf("down"), kUnhealthy);
  EXPECT_EQ(ReasonOf("down"), "refused");

  loop_.RunFor(1min);
  EXPECT_EQ(peers_["known"].probes, 0);
  EXPECT_EQ(peers_["up"].probes, 1);
  EXPECT_EQ(peers_["down"].probes, 13);
}

TEST_F(MonitorTest, AnErrorCountsAgainstItsOwnTargetUntilAProbeSucceeds) {
  Track({"a", "b"}, true);
  peers_["a"].answer = Unavailable("still refused");
  Report("a");
  Report("untracked");
  loop_.RunFor(1min);
  EXPECT_EQ(StateOf("a"), kUnhealthy);
  EXPECT_EQ(StateOf("b"), kHealthy);

  peers_["a"] = {};
  const Instant back = loop_.Now();
  EXPECT_EQ(TimeUntil("a", kHealthy), 5s);
  EXPECT_EQ(ReasonOf("a"), "");
  errors_->Report(At("a"), "a call from during the outage", back);
  EXPECT_THAT(recorder_.heard, ElementsAre(kUnhealthy, kHealthy));
}

TEST_F(MonitorTest, AProbeDoesNotAnswerAnErrorThatCameAfterItBegan) {
  peers_["a"].delay = 2s;
  Track({"a"});
  loop_.RunFor(1s);
  EXPECT_EQ(TimeToRecoverFromAnError("a"), 6s);
}

TEST_F(MonitorTest, AHungProbeFailsAtItsDeadlineAndDelaysNoOther) {
  peers_["hung"].delay = kProbeDeadline + 1s;
  Track({"hung", "up"});
  EXPECT_EQ(TimeUntil("up", kHealthy), 0s);
  EXPECT_EQ(TimeUntil("hung", kUnhealthy), kProbeDeadline);
  EXPECT_THAT(ReasonOf("hung"), HasSubstr("no answer within 5s"));
  loop_.RunFor(1min);
  EXPECT_THAT(recorder_.heard, ElementsAre(kHealthy, kUnhealthy));
}

TEST_F(MonitorTest, ProbesThatNeverEndAreBoundedAndProbingGoesOnWhenTheyDo) {
  peers_["a"].delay = 10min;
  Track({"a"});
  loop_.RunFor(9min);
  EXPECT_EQ(peers_["a"].probes, kMostRunningProbes);
  EXPECT_THAT(ReasonOf("a"), HasSubstr("still hang"));
  peers_["a"].delay = 0s;
  EXPECT_LE(TimeUntil("a", kHealthy), 1min + 5s);
}

TEST_F(MonitorTest, AReturnIsSeenWithinAnIntervalThoughEarlierProbesStillWait) {
  monitor_->Configure({.probe_interval = 1s});
  peers_["a"] = {Unavailable("timed out"), kProbeDeadline};
  Track({"a"});
  loop_.RunFor(1min + 100ms);
  peers_["a"] = {};
  EXPECT_LE(TimeUntil("a", kHealthy), 1s);
  loop_.RunFor(1min);
  EXPECT_THAT(recorder_.heard, ElementsAre(kUnhealthy, kHealthy));
}

TEST_F(MonitorTest, ASlowHandshakeSucceedsAtTheShortestInterval) {
  monitor_->Configure({.probe_interval = 1s});
  peers_["a"].delay = 4s;
  Track({"a"});
  loop_.RunFor(4s);
  EXPECT_THAT(recorder_.heard, ElementsAre(kHealthy));
}

struct Objector : SignalProvider {
  std::optional<std::string> Objection(const Target& /*target*/) const override { return objection; }
  std::optional<std::string> objection;
};

TEST_F(MonitorTest, RecoveryTakesBothAGoodProbeAndNoObjection) {
  const auto objector = std::make_shared<Objector>();
  const auto say = [&](std::optional<std::string> objection) {
    objector->objection = std::move(objection);
    objector->on_signal(At("a"));
  };
  monitor_->AddProvider(objector);
  Track({"a"}, true);
  say("draining");
  loop_.RunFor(1min);
  EXPECT_EQ(ReasonOf("a"), "draining");
  say(std::nullopt);
  EXPECT_EQ(StateOf("a"), kHealthy);

  say("draining");
  say(std::nullopt);
  EXPECT_EQ(TimeUntil("a", kHealthy), 5s);
}

TEST_F(MonitorTest, AFlappingTargetWaitsLongerAndLongerAndEarnsItsWayBack) {
  Track({"a"}, true);
  std::vector<Millis> waits(30);
  for (Millis& wait : waits) wait = TimeToRecoverFromAnError("a");
  EXPECT_THAT(std::vector(waits.begin(), waits.begin() + 9), ElementsAre(5s, 5s, 5s, 15s, 25s, 45s, 85s, 165s, 305s));
  EXPECT_EQ(waits.back(), 305s);

  loop_.RunFor(7min);
  EXPECT_EQ(TimeToRecoverFromAnError("a"), 25s);
  loop_.RunFor(4min);
  EXPECT_EQ(TimeToRecoverFromAnError("a"), 5s);
}

TEST_F(MonitorTest, BadNewsDuringATrialStartsItAgain) {
  Track({"a"}, true);
  for (int outage = 0; outage < 3; ++outage) TimeToRecoverFromAnError("a");
  Report("a");
  loop_.RunFor(11s);
  EXPECT_EQ(ReasonOf("a"), "it is flapping, and has to stay up for 10s; before that: refused");
  EXPECT_EQ(TimeToRecoverFromAnError("a"), 14s);
}

TEST_F(MonitorTest, ANewIntervalTakesEffectAtOnce) {
  monitor_->Configure({.probe_interval = 60min});
  Track({"a"}, true);
  Report("a");
  loop_.RunFor(2s);
  monitor_->Configure({.probe_interval = 3s});
  EXPECT_EQ(TimeUntil("a", kHealthy), 1s);

  Report("a");
  monitor_->Configure({.probe_interval = 10min});
  EXPECT_EQ(TimeUntil("a", kHealthy), 10min);
}

TEST_F(MonitorTest, WhileItIsOffAllIsHealthyAndAfterwardsAllIsNew) {
  peers_["a"].answer = Unavailable("refused");
  Track({"a"});
  urls_->Poll({"a"});
  loop_.RunFor(1s);
  monitor_->Configure({.enabled = false});
  peers_["a"].probes = 0;
  Track({"a", "b"});
  Report("a");
  loop_.RunFor(1min);
  EXPECT_EQ(StateOf("b"), kHealthy);
  EXPECT_EQ(peers_["a"].probes + peers_["b"].probes, 0);
  EXPECT_THAT(recorder_.heard, ElementsAre(kUnhealthy, kHealthy));

  monitor_->Configure({});
  EXPECT_EQ(StateOf("a"), kUnprobed);
  EXPECT_EQ(TimeUntil("a", kUnhealthy), 0s);
  EXPECT_EQ(StateOf("b"), kHealthy);
}

TEST_F(MonitorTest, ATargetThatIsDroppedLeavesNothingBehind) {
  peers_["a"] = {Unavailable("late"), 2s};
  Track({"a"});
  Report("a");
  loop_.RunFor(1s);
  Track({});
  EXPECT_TRUE(monitor_->statuses().empty());
  Track({"a"}, true);
  loop_.RunFor(1min);
  EXPECT_EQ(StateOf("a"), kHealthy);
  EXPECT_EQ(peers_["a"].probes, 1);
}

TEST_F(MonitorTest, AListenerHearsOnceAndNotAfterItsRemoval) {
  Recorder second;
  monitor_->AddListener(&recorder_);
  monitor_->AddListener(&second);
  Track({"a"}, true);
  Report("a");
  recorder_.react = [&](const Target&) {
    for (Listener* listener : {&recorder_, &second, &second}) monitor_->RemoveListener(listener);
  };
  loop_.RunFor(1min);
  Report("a");
  EXPECT_THAT(recorder_.heard, ElementsAre(kUnhealthy, kHealthy));
  EXPECT_THAT(second.heard, ElementsAre(kUnhealthy));
}

TEST_F(MonitorTest, WhatAListenerSetsOffIsHeardInOrder) {
  Recorder second;
  monitor_->AddListener(&second);
  recorder_.react = [&](const Target&) { recorder_.heard.size() == 1 ? Report("a") : Track({}); };
  Track({"a"});
  loop_.RunFor(1min);
  EXPECT_THAT(second.heard, ElementsAre(kHealthy, kUnhealthy));
}

TEST_F(MonitorTest, ProvidersAndProbesMayOutliveIt) {
  peers_["a"] = {Unavailable("late"), 2s};
  Track({"a"});
  urls_->Poll({"a"});
  loop_.RunFor(1s);
  monitor_.reset();
  Report("a");
  loop_.RunFor(1min);
  EXPECT_THAT(recorder_.heard, ElementsAre());
}

TEST_F(MonitorTest, AReasonIsShortAndPrintable) {
  Track({"a"}, true);
  Report("a", "one\ntwo" + std::string(10'000, '\x1b'));
  EXPECT_THAT(ReasonOf("a"), testing::StartsWith("one\\x0atwo\\x1b"));
  EXPECT_LT(ReasonOf("a").size(), 500);
  EXPECT_EQ(Printable(ReasonOf("a")), ReasonOf("a"));
}

TEST_F(MonitorTest, LogsAndCountsTransitionsAlone) {
  testing::internal::CaptureStderr();
  peers_["a"].answer = Unavailable("refused");
  Track({"a", "b"});
  loop_.RunFor(10s);
  Report("a", "another error");
  peers_["a"] = {};
  loop_.RunFor(1min);
  EXPECT_THAT(Split(testing::internal::GetCapturedStderr(), '\n'),
              ElementsAre(HasSubstr("BROKER a is unhealthy: refused"), HasSubstr("BROKER a is healthy again"), ""));
  const std::string metrics = metrics_.Render({});
  EXPECT_THAT(metrics, HasSubstr(R"(probes_total{address="a",category="BROKER",outcome="failure"} 3)"));
  EXPECT_THAT(metrics, HasSubstr(R"(probes_total{address="a",category="BROKER",outcome="success"} 1)"));
  EXPECT_THAT(metrics, HasSubstr(R"(transitions_total{address="a",category="BROKER",to="HEALTHY"} 1)"));
  EXPECT_THAT(metrics, HasSubstr(R"(transitions_total{address="a",category="BROKER",to="UNHEALTHY"} 1)"));
  EXPECT_THAT(metrics, testing::Not(HasSubstr(R"(transitions_total{address="b")")));
}

TEST_F(MonitorTest, AUrlIsPolledWhileHealthyAndItsOldPollsDoNotUndoItsReturn) {
  monitor_->Configure({.probe_interval = 1s});
  Track({"url"});
  urls_->Poll({"url"});
  loop_.RunFor(10s);
  peers_["url"] = {Unavailable("status 503")};
  EXPECT_EQ(TimeUntil("url", kUnhealthy), 1s);
  EXPECT_EQ(ReasonOf("url"), "status 503");

  peers_["url"].delay = kForEver;
  loop_.RunFor(3s);
  peers_["url"] = {};
  EXPECT_LE(TimeUntil("url", kHealthy), 1s);
  loop_.RunFor(1min);
  EXPECT_THAT(recorder_.heard, ElementsAre(kHealthy, kUnhealthy, kHealthy));

  urls_->Poll({});
  peers_["url"] = {};
  loop_.RunFor(1min);
  EXPECT_EQ(peers_["url"].probes, 0);
}

}  // namespace
}  // namespace tamp::health
