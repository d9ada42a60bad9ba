#include <gmock/gmock.h>

#include "world.h"

namespace muster::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

const std::string kWithData = "gpus: 8, inputs: {data: 's3://bucket/set'}";

TEST(Inputs, ArriveBeforeAnyGpuIsTaken) {
  World world(gpu_nodes(1));
  const JobId job = world.submit(kWithData);
  EXPECT_EQ(world.reason(job).text, "its inputs are being fetched to n1");
  const JobId other = world.submit("gpus: 8");
  EXPECT_EQ(world.state(other), JobState::kRunning);
  world.end_fetch(job, "n1");
  EXPECT_THAT(world.reason(job).text, HasSubstr("keeps to the nodes that have its inputs: n1"));
  world.exit_all(other);
  EXPECT_THAT(world.nodes_of(job), ElementsAre("n1"));
}

TEST(Inputs, GoToTheNodeThatHoldsThemForThatUser) {
  World world(gpu_nodes(3));
  world.act([](control::Cluster& cluster, Instant) {
    cluster.note_cached("n3", {std::to_string(std::to_underlying(user_named("ada").uid)) + "/" +
                               cache_key("s3://bucket/set")});
    return true;
  });
  EXPECT_THAT(world.fetching(world.submit(kWithData, "bob")), ElementsAre("n1"));
  EXPECT_THAT(world.fetching(world.submit(kWithData)), ElementsAre("n3"));
}

TEST(Inputs, AreFetchedOnlyForTheRoomThereIsAndTheJobsThatComeNext) {
  World world(gpu_nodes(2) + "reservation_depth: 1");
  std::vector<std::vector<std::string>> fetching;
  fetching.reserve(5);
  for (int count = 0; count < 5; ++count) fetching.push_back(world.fetching(world.submit(kWithData)));
  EXPECT_THAT(fetching,
              ElementsAre(ElementsAre("n1"), ElementsAre("n2"), ElementsAre("n1"), IsEmpty(), IsEmpty()));
}

TEST(Inputs, FollowTheJobToWhereRoomFallsFree) {
  World world(gpu_nodes(2));
  world.submit("gpus: 8, time: 1h");
  const JobId early = world.submit("gpus: 8, time: 9h");
  const JobId job = world.submit(kWithData);
  world.end_fetch(job, "n1");
  world.exit_all(early);
  world.end_fetch(job, "n2");
  EXPECT_THAT(world.nodes_of(job), ElementsAre("n2"));
}

TEST(Inputs, OfAnArrayGoToAllNodesAtOnce) {
  World world(gpu_nodes(3));
  const JobId array = world.submit(kWithData + ", array: 0-9");
  EXPECT_THAT(world.fetching(array), ElementsAre("n1", "n2", "n3"));
  world.end_fetch(array, "n2");
  EXPECT_EQ(world.job(array).array->running, 1);
}

TEST(Inputs, ThatCannotBeFetchedFailAnAttemptAndUseUpARetry) {
  World world(gpu_nodes(2));
  const JobId job = world.submit("gpus: 16, retries: 1, inputs: {data: /gone}");
  world.end_fetch(job, "n1", "not found");
  world.end_fetch(job, "n2", "not found");
  EXPECT_EQ(world.reason(job).code, ReasonCode::kBackoff);
  world.pass(10s);
  world.end_fetch(job, "n2", "still not found");
  EXPECT_EQ(world.state(job), JobState::kFailed);
  EXPECT_EQ(world.job(job).why_ended(), "still not found");
  EXPECT_EQ(world.job(job).attempts.size(), 2);
}

TEST(Inputs, AreFetchedElsewhereIfTheNodeGoesAndNotAtAllOnceCancelled) {
  World world(gpu_nodes(2));
  const JobId job = world.submit(kWithData);
  world.disconnect("n1");
  EXPECT_THAT(world.reason(job).text, HasSubstr("fetched to n2"));
  ASSERT_TRUE(world.cancel({job}));
  EXPECT_THAT(world.fetching(job), ElementsAre("n1"));  // It has yet to hear of it.
}

TEST(Inputs, AreFetchedAfterARestartByTheNodeThatWasAwaitedOrElseByAnother) {
  for (const std::string back : {"n1", "n2"}) {
    World world(gpu_nodes(2));
    world.restart_server();
    const JobId job = world.submit(kWithData);
    world.connect(back);
    world.pass(20s);
    world.end_fetch(job, back);
    EXPECT_THAT(world.nodes_of(job), ElementsAre(back));
  }
}

TEST(Inputs, ThatFailWhileTheJobIsHeldAreTriedThereAgain) {
  World world(gpu_nodes(1));
  const JobId job = world.submit(kWithData);
  ASSERT_TRUE(world.hold({job}));
  world.end_fetch(job, "n1", "no route to host");
  ASSERT_TRUE(world.release({job}));
  world.end_fetch(job, "n1");
  EXPECT_EQ(world.state(job), JobState::kRunning);
}

TEST(Inputs, AreNamedInMessagesWithoutTheirCredentials) {
  for (const auto& [place, shown] : {std::pair("https://ada:pw@host/a@b?sig=1", "https://host/a@b"),
                                     {"http://host?key=a@b", "http://host"},
                                     {"store,secret_access_key='a:b':set", "store:set"},
                                     {"store:a,b:c", "store:a,b:c"},
                                     {"/data/a,b?", "/data/a,b?"}})
    EXPECT_EQ(without_credentials(std::string("at ") + place, place), std::string("at ") + shown);
}

TEST(ShippedCode, BringsAWarningOfPathsThatLeadToTheSubmittersFolder) {
  World world(gpu_nodes(1));
  const std::string job = "directory: /home/ada, code: 'sha256:" + std::string(64, '0') + "', ";
  const auto warnings = [&](const char* rest) {
    return world.cluster().warnings(world.job(world.submit(job + rest)));
  };
  EXPECT_THAT(warnings("output: log, checkpoint: 5m"),
              ElementsAre(HasSubstr("output and checkpoint_dir will be looked for under /home/ada")));
  EXPECT_THAT(warnings("output: /log, checkpoint: 5m, checkpoint_dir: /saved"), IsEmpty());
}

TEST(ShippedCode, StaysWithAJobThatTheSiteGivesAnImage) {
  World world(gpu_nodes(1) + "admission: {rules: [{name: all, defaults: {image: base}}]}");
  const JobId job = world.submit("workdir: /app, code: 'sha256:" + std::string(64, '0') + "'");
  EXPECT_FALSE(world.job(job).spec->staging.code.empty());
  EXPECT_EQ(world.job(job).spec->container.workdir, "/app");
}

TEST(Inputs, ReachTheNewNodesOfAnElasticJobBeforeItIsStoppedToGrow) {
  World world(gpu_nodes(2));
  const JobId other = world.submit("gpus: 8");
  const JobId job = world.submit(
      "gpus: 16, nodes: 2, min_nodes: 1, checkpoint: 1m, resize_cooldown: 0s, inputs: {data: /d}");
  world.end_fetch(job, "n2");
  world.exit_all(other);
  EXPECT_FALSE(world.job(job).attempts[0].stop);
  world.end_fetch(job, "n1");
  world.exit_all(job);
  EXPECT_THAT(world.nodes_of(job), ElementsAre("n1", "n2"));
}

TEST(Inputs, AreNamedAsVariablesAndLieWhereRcloneCanGo) {
  World world(gpu_nodes(1));
  for (const auto& [job, complaint] : {std::pair("inputs: {'a b': /x}", "can't be named"),
                                       {"inputs: {a: /x, A: /y}", "can't be named"},
                                       {"inputs: {a: '--config=x:y'}", "no place"},
                                       {"inputs: {a: 'ftp://x/y'}", "no place"},
                                       {"outputs: {a: 'https://x/y'}", "only be read"},
                                       {"code: ../x", "no digest"}})
    EXPECT_THAT(world.try_submit(job).error().message, HasSubstr(complaint));
}

}  // namespace
}  // namespace muster::testing
