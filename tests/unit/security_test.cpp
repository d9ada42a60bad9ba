// Rules of admission, names of images, roles and device numbers.
#include <gmock/gmock.h>

#include "agent/device_fence.h"
#include "format/config_file.h"
#include "model/standing.h"
#include "server/rate_limit.h"
#include "world.h"

namespace muster::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr const char* kRules = R"(
queues: [{name: open}, {name: prod}]
admission:
  rules:
    - {name: all, defaults: {project: general}, caps: {gpus: 8, time: 4h, array: 10, retries: 2}}
    - name: prod
      for: {queues: [prod]}
      defaults: {image: 'registry.example.org/base:1', mounts: ['/data:/data:ro']}
      require: [comment]
      images: ['registry.example.org/*']
      hint: ask the platform team
)";

TEST(Admission, FillsInDefaultsAndSaysWhichRuleAJobBreaks) {
  World world(gpu_nodes(2) + kRules);
  const JobSpec plain = *world.job(world.submit("")).spec;
  EXPECT_EQ(std::tuple(plain.project, plain.time, plain.container.image), std::tuple("general", 4h, ""));
  const JobSpec prod = *world.job(world.submit("queue: prod, comment: why, project: own")).spec;
  EXPECT_EQ(std::pair(prod.project, prod.container.image),
            std::pair(std::string("own"), std::string("registry.example.org/base:1")));
  EXPECT_EQ(to_text(prod.container.mounts.at(0)), "/data:/data:ro");

  const std::vector<std::pair<std::string, std::string>> cases{
      {"gpus: 16", "'all' caps gpus at 8, and the job asks for 16"},
      {"time: 5h", "caps time at 4h"},
      {"array: 0-10", "caps array at 10"},
      {"retries: 3", "caps retries at 2"},
      {"queue: prod", "'prod' requires `comment`"},
      {"queue: prod, comment: c, image: ubuntu", "docker.io/library/ubuntu:latest"},
      {"queue: prod, comment: c, image: registry.example.org.evil.example/x", "ask the platform team"}};
  for (const auto& [job, why] : cases) EXPECT_THAT(to_text(world.try_submit(job).error()), HasSubstr(why));
}

TEST(Admission, HoldsForChangesToo) {
  World world(gpu_nodes(2) + kRules);
  const JobId waiting = world.submit("hold: true");
  EXPECT_FALSE(world.update({.id = waiting}, {.gpus = kOneGpu * 16}));
  EXPECT_FALSE(world.update({.id = waiting}, {.queue = "prod"}));
  ASSERT_TRUE(world.update({.id = waiting}, {.no_time_limit = true}));
  EXPECT_EQ(world.job(waiting).spec->time, 4h);
  const JobId running = world.submit("queue: prod, comment: why");
  EXPECT_FALSE(world.update({.id = running}, {.comment = ""}));
}

TEST(Images, HaveOneFullNameHoweverTheyAreSpelled) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"ubuntu", "docker.io/library/ubuntu:latest"},
      {"pytorch/pytorch:2.4", "docker.io/pytorch/pytorch:2.4"},
      {"docker://ubuntu:24.04", "docker.io/library/ubuntu:24.04"},
      {"me@example.org#team/app:v1", "example.org/team/app:v1"},
      {"localhost:5000/app", "localhost:5000/app:latest"},
      {"example.org/app:v1@sha256:ab", "example.org/app@sha256:ab"},
      {"/images/app.sqsh", "/images/app.sqsh"}};
  for (const auto& [given, full] : cases) {
    EXPECT_EQ(full_image_name(given).value(), full);
    EXPECT_EQ(full_image_name(full).value(), full);
  }
  for (const char* wrong :
       {"", "-x", "Ubuntu", "a b", "a:", "example.org/a/../b", "/images/../etc", "a@../x", "dir:/etc", "a#b"})
    EXPECT_FALSE(full_image_name(wrong)) << wrong;
}

TEST(Roles, ComeFromTheBestGrantAboveAQueueAndNeverExceedTheScope) {
  const Policy policy(format::parse_config(R"(
default_role: viewer
queues: [{name: lab, queues: [{name: vision}]}, {name: other}]
roles: [{role: queue_manager, groups: [leads], queue: lab}, {role: user, users: [ada]}])",
                                           "config")
                          .value());
  const User ada{.uid = Uid{7}, .name = "ada", .groups = {"leads"}};
  const auto roles = [&](const User& user, const Scope& scope) {
    const Standing standing(policy, user, scope, false);
    return std::vector{standing.in_cluster(), standing.in_queue("vision"), standing.in_queue("other"),
                       standing.at_best()};
  };
  using enum Role;
  EXPECT_THAT(roles(ada, {}), ElementsAre(kUser, kQueueManager, kUser, kQueueManager));
  EXPECT_THAT(roles(ada, {.most = kUser}), ElementsAre(kUser, kUser, kUser, kUser));
  EXPECT_THAT(roles(ada, {.queue = "other"}), ElementsAre(kNone, kNone, kUser, kUser));
  EXPECT_THAT(roles(ada, {.queue = "gone"}), ElementsAre(kNone, kNone, kNone, kNone));
  EXPECT_THAT(roles({.name = "bob"}, {}), ElementsAre(kViewer, kViewer, kViewer, kViewer));
}

TEST(Security, ASettingThatWouldNotProtectIsRefused) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"roles: [{role: user, users: [ada], queue: typo}]", "no queue 'typo'"},
      {"roles: [{role: admin, users: [ada]}]", "administrator"},
      {"default_role: operator", "none, viewer or user"},
      {"sso: {issuer: 'http://127.0.0.1.example.org', client_id: c, same_name: true}", "https://"},
      {"sso: {issuer: 'http://localhost:1@example.org', client_id: c, same_name: true}", "https://"},
      {"sso: {issuer: 'https://example.org', client_id: c}", "nobody would get"},
      {"admission: {webhook: {url: 'https://example.org'}}", "'on_failure' is missing"},
      {"admission: {rules: [{name: r, images: [ubuntu]}]}", "would match no image"}};
  for (const auto& [config, why] : cases)
    EXPECT_THAT(to_text(format::parse_config(config, "config").error()), HasSubstr(why));
}

TEST(DeviceFence, ForbidsTheOtherInstancesOfAMigCard) {
  using protocol::DeviceNumber;
  const std::string devices =
      "Character devices:\n195 nvidia\n234 nvidia-caps-imex-channels\n237 nvidia-caps\n";
  const std::string minors =
      "config 1\nmonitor 2\ngpu1/gi1/access 147\ngpu1/gi1/ci0/access 148\ngpu1/gi10/access "
      "228\ngpu1/gi10/ci0/access 229\ngpu10/gi2/access 1371\n";
  EXPECT_THAT(agent::instances_other_than(1, 1, devices, minors),
              ElementsAre(DeviceNumber{237, 228}, DeviceNumber{237, 229}));
}

TEST(RateLimit, AllowsABurstAndThenTheRate) {
  server::RateLimit limit;
  const auto allowed = [&](const std::string& source, Instant now) {
    int count = 0;
    while (limit.allows(source, 1, 5, now)) ++count;
    return count;
  };
  EXPECT_EQ(allowed("ada", Instant{100s}), 50);
  EXPECT_EQ(allowed("bob", Instant{100s}), 50);
  EXPECT_EQ(allowed("ada", Instant{102s}), 10);
}

}  // namespace
}  // namespace muster::testing
