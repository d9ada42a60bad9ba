#include <gmock/gmock.h>

#include "control/attempts.h"
#include "world.h"

namespace muster::testing {
namespace {

using ::testing::HasSubstr;

TEST(Gang, OneFailureStopsTheRestAndFreesNothingUntilTheyAreGone) {
  World world(gpu_nodes(3));
  const JobId gang = world.submit("gpus: 24, grace: 7s, stop_signal: USR1");
  const JobId next = world.submit("gpus: 8");
  world.exit({gang, 1, 1}, 3);
  EXPECT_EQ(world.stops().size(), 2);
  EXPECT_EQ(world.stops().at({gang, 1, 0}).grace, 7s);
  EXPECT_EQ(world.stops().at({gang, 1, 2}).signal, Signal{10});
  EXPECT_EQ(world.state(next), JobState::kPending);

  world.exit_all(gang, 143);
  EXPECT_EQ(world.state(gang), JobState::kFailed);
  EXPECT_EQ(world.job(gang).why_ended(), "rank 1 on n2: exited with code 3");
  EXPECT_EQ(world.state(next), JobState::kRunning);
}

TEST(Gang, ARankThatExitsWithZeroStopsNobody) {
  World world(gpu_nodes(2));
  const JobId gang = world.submit("gpus: 16");
  world.exit({gang, 1, 0});
  EXPECT_TRUE(world.stops().empty());
  world.exit({gang, 1, 1});
  EXPECT_EQ(world.state(gang), JobState::kCompleted);
}

TEST(TimeLimit, StopsTheJobAndIsNotRetried) {
  World world(gpu_nodes(1));
  const JobId job = world.submit("time: 1h, retries: 3");
  world.pass(1h - 1ms);
  EXPECT_TRUE(world.stops().empty());
  world.pass(1ms);
  EXPECT_EQ(world.stops().size(), 1);
  world.exit_all(job, 0);
  EXPECT_EQ(world.state(job), JobState::kTimeout);
}

TEST(TimeLimit, SparesAJobThatEndedInTimeWhileTheServerWasAway) {
  World world(gpu_nodes(1) + "node_grace: 1d\n");
  const JobId job = world.submit("time: 1h");
  world.restart_server();
  world.pass(10min);
  world.exit_all(job);
  world.pass(2h);
  world.connect("n1");
  EXPECT_EQ(world.state(job), JobState::kCompleted);
  EXPECT_EQ(world.job(job).end, world.job(job).submit + 10min);
}

TEST(Retries, BackOffAndRunOut) {
  World world(gpu_nodes(1));
  const JobId job = world.submit("retries: 2, retry_delay: 10s");
  for (const Duration wait : {10s, 20s}) {
    world.exit_all(job, 1);
    EXPECT_EQ(world.reason(job).code, ReasonCode::kBackoff);
    world.pass(wait - 1ms);
    EXPECT_EQ(world.state(job), JobState::kPending);
    world.pass(1ms);
    EXPECT_EQ(world.state(job), JobState::kRunning);
  }
  world.exit_all(job, 1);
  EXPECT_EQ(world.state(job), JobState::kFailed);
  EXPECT_EQ(world.job(job).attempts.size(), 3);
}

TEST(Retries, WaitNoLongerThanTenMinutesUnlessAsked) {
  EXPECT_EQ(control::backoff(10s, 1000), 10min);
  EXPECT_EQ(control::backoff(1h, 5), 1h);
}

TEST(Cancel, WinsOverARetry) {
  World world(gpu_nodes(2));
  const JobId job = world.submit("gpus: 16, retries: 5");
  world.exit({job, 1, 0}, 1);
  ASSERT_TRUE(world.cancel({job}));
  world.exit_all(job);
  EXPECT_EQ(world.state(job), JobState::kCancelled);
}

TEST(Cancel, IsForTheOwnerAndAdministrators) {
  World world(gpu_nodes(1));
  const JobId job = world.submit("hold: true", "ada");
  EXPECT_EQ(world.cancel({job}, "bo").error().code, ErrorCode::kForbidden);
  EXPECT_EQ(world.release({job}, "bo").error().code, ErrorCode::kForbidden);
  EXPECT_TRUE(world.cancel({job}, "root"));
  EXPECT_EQ(world.job(job).why_ended(), "cancelled by root");
}

TEST(Hold, KeepsTheJobsPlaceInLine) {
  World world(gpu_nodes(1));
  const JobId running = world.submit("gpus: 8");
  const JobId held = world.submit("gpus: 8");
  const JobId later = world.submit("gpus: 8");
  ASSERT_TRUE(world.hold({held}));
  EXPECT_EQ(world.reason(held).code, ReasonCode::kHeld);
  EXPECT_EQ(world.hold({running}).error().code, ErrorCode::kConflict);
  ASSERT_TRUE(world.release({held}));
  world.exit_all(running);
  EXPECT_EQ(world.state(held), JobState::kRunning);
  EXPECT_EQ(world.state(later), JobState::kPending);
}

TEST(Hold, ByAnAdministratorIsNotTheOwnersToRelease) {
  World world(gpu_nodes(1));
  const JobId job = world.submit("hold: true");
  ASSERT_TRUE(world.hold({job}, "root"));
  ASSERT_TRUE(world.hold({job}, "ada"));
  EXPECT_EQ(world.release({job}, "ada").error().code, ErrorCode::kForbidden);
  EXPECT_TRUE(world.release({job}, "root"));
}

TEST(Dependencies, WaitForAllToComplete) {
  World world(gpu_nodes(1));
  const JobId a = world.submit("");
  const JobId b = world.submit("");
  const JobId last = world.submit("after: [1, 2, 2]");
  EXPECT_EQ(world.reason(last).text, "waits for jobs 1 and 2 to complete");
  world.exit_all(a);
  EXPECT_EQ(world.state(last), JobState::kPending);
  world.exit_all(b);
  EXPECT_EQ(world.state(last), JobState::kRunning);
  EXPECT_EQ(world.state(world.submit("after: 1")), JobState::kRunning);
}

TEST(Dependencies, AFailureCancelsTheWholeChain) {
  World world(gpu_nodes(1));
  JobId last = world.submit("");
  for (int links = 0; links < 50; ++links) last = world.submit("after: " + to_text(last));
  world.exit_all(JobId{1}, 1);
  EXPECT_EQ(world.job(JobId{2}).why_ended(), "it had to wait for job 1, which failed");
  EXPECT_EQ(world.state(last), JobState::kCancelled);
  EXPECT_EQ(world.state(world.submit("after: 1")), JobState::kCancelled);
  EXPECT_THAT(world.try_submit("after: 999").error().message, HasSubstr("does not exist"));
}

TEST(Arrays, MakeElementsOnlyAsTheyAreDue) {
  World world(gpu_nodes(1));
  const JobId array = world.submit("array: 1-1000000, gpus: 1");
  EXPECT_EQ(world.processes().size(), 8);
  EXPECT_EQ(world.jobs().size(), 1 + 8 + 1);
  ASSERT_TRUE(world.cancel({array}));
  for (const TaskId& task : world.processes()) world.exit(task);
  EXPECT_EQ(world.state(array), JobState::kCancelled);
  EXPECT_EQ(world.job(array).array->cancelled, 1'000'000);
}

TEST(Arrays, ThatAreHeldCanBeTriedOnOneElement) {
  World world(gpu_nodes(1));
  const JobId array = world.submit("array: 1-3, hold: true");
  ASSERT_TRUE(world.release({array, 2}));
  ASSERT_EQ(world.processes().size(), 1);
  EXPECT_EQ(world.job(world.processes()[0].job).ref(), (JobRef{array, 2}));
  ASSERT_TRUE(world.hold({array, 3}, "root"));
  ASSERT_TRUE(world.release({array}));
  EXPECT_EQ(world.processes().size(), 2);
  ASSERT_TRUE(world.release({array}, "root"));
  EXPECT_EQ(world.processes().size(), 3);

  const JobId vast = world.submit("array: 1-1000000, hold: true");
  EXPECT_EQ(world.release({vast, 2}).error().code, ErrorCode::kConflict);
}

TEST(Arrays, KeepToTheirCapWithoutBlockingOthers) {
  World world(gpu_nodes(1));
  const JobId array = world.submit("array: '0-20:10%2'");
  const JobId after = world.submit("after: 1");
  EXPECT_EQ(world.processes().size(), 2);
  const JobId other = world.submit("");
  EXPECT_EQ(world.state(other), JobState::kRunning);

  world.exit_all(JobId{2});
  EXPECT_EQ(world.job(JobId{4}).ref(), (JobRef{array, 20}));
  world.exit_all(JobId{3});
  EXPECT_EQ(world.state(after), JobState::kPending);
  world.exit_all(JobId{4});
  EXPECT_EQ(world.state(array), JobState::kCompleted);
  EXPECT_EQ(world.state(after), JobState::kRunning);
}

TEST(Arrays, LetOneElementBeCancelledBeforeItIsMade) {
  World world(gpu_nodes(1));
  const JobId array = world.submit("array: 0-3%1");
  ASSERT_TRUE(world.cancel({array, 2}));
  std::vector<std::int64_t> ran;
  while (!world.processes().empty()) {
    ran.push_back(world.job(world.processes()[0].job).element->index);
    world.exit(world.processes()[0], ran.size() == 1 ? 1 : 0);
  }
  EXPECT_THAT(ran, ::testing::ElementsAre(0, 1, 3));
  EXPECT_EQ(world.job(array).why_ended(), "of 4 elements, 1 failed and 1 were cancelled");
}

}  // namespace
}  // namespace muster::testing
