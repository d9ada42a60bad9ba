#include "agent/gpu_ledger.h"

#include <gmock/gmock.h>

#include <utility>

namespace muster::agent {
namespace {

using ::testing::HasSubstr;

// A card that is looked at every 5 seconds.
struct Card {
  Card() { look({}); }

  GpuHealth look(GpuSample sample, int times = 1) {
    sample.corrected_errors = corrected;
    for (; times > 0; --times) ledger.observe(sample, now += 5s);
    return ledger.health(0, now);
  }

  GpuLedger ledger;
  Instant now{24h * 20'000};
  std::int64_t corrected = 5000;
};

TEST(GpuLedger, ErrorsFromBeforeItWasWatchedDoNotCount) {
  Card card;
  EXPECT_EQ(card.look({.uncorrected_errors = 3, .remapped_rows = 7}, 3).score, 100);
  EXPECT_EQ(card.look({.uncorrected_errors = 0}).score, 100) << "nor does a counter that is reset";
  EXPECT_EQ(card.look({.uncorrected_errors = 1}).grade, GpuGrade::kDegrading);
  EXPECT_TRUE(card.ledger.incident_since(card.now)->is_hardware);
}

TEST(GpuLedger, RisingErrorsCountForMoreThanSteadyOnes) {
  Card steady;
  const auto an_hour = [&](std::int64_t errors) {
    steady.corrected += errors;
    steady.now += 1h;
    return steady.look({}, 20);
  };
  for (int hour = 0; hour < 500; ++hour) an_hour(12);
  EXPECT_EQ(an_hour(12).grade, GpuGrade::kHealthy);
  EXPECT_THAT(an_hour(12).evidence.at(0).text, HasSubstr("at its usual rate"));
  EXPECT_THAT(an_hour(900).summary(), HasSubstr("corrected memory errors lately, and rising"));

  Card fresh;
  fresh.corrected += 100;
  EXPECT_EQ(fresh.look({}).grade, GpuGrade::kDegrading);
}

TEST(GpuLedger, TellsTheProgramsXidsFromTheHardwares) {
  struct Case {
    int xid;
    GpuGrade after_many;
    std::optional<bool> is_hardware;
  };
  const std::vector<Case> cases{
      {13, GpuGrade::kHealthy, false},  {31, GpuGrade::kHealthy, false}, {109, GpuGrade::kHealthy, false},
      {45, GpuGrade::kHealthy, {}},     {999, GpuGrade::kHealthy, {}},   {63, GpuGrade::kDegrading, {}},
      {94, GpuGrade::kDegrading, true}, {48, GpuGrade::kFailed, true},   {79, GpuGrade::kFailed, true}};
  for (const auto& c : cases) {
    SCOPED_TRACE(c.xid);
    Card card;
    EXPECT_EQ(card.look({.xids = {c.xid}}, 50).grade, c.after_many);
    const Incident* incident = card.ledger.incident_since({});
    EXPECT_EQ(incident == nullptr ? std::nullopt : std::optional(incident->is_hardware), c.is_hardware);
    EXPECT_EQ(card.ledger.incident_since(card.now + 1s), nullptr);
  }
}

TEST(GpuLedger, AProgramsErrorsDoNotHideTheHardwares) {
  Card card;
  card.look({.xids = {13, 94}});
  card.look({.xids = {31}}, 100);
  EXPECT_EQ(card.ledger.incident_since({})->xid, 94);
}

TEST(GpuLedger, AConditionCountsOnlyIfItLasts) {
  const std::vector<GpuSample> conditions{
      {.is_slowed = true}, {.links_up = 17}, {.strangers = {{.pid = 7, .memory = kGibibyte * 9}}}};
  for (const GpuSample& ill : conditions) {
    Card card;
    for (int round = 0; round < 50; ++round) {
      card.look({.links_up = 18}, 3);
      ASSERT_EQ(card.look(ill, 3).grade, GpuGrade::kHealthy);
    }
    EXPECT_EQ(card.look(ill, 12).grade, GpuGrade::kDegrading);
    EXPECT_EQ(card.look({.links_up = 18}, 24).grade, GpuGrade::kHealthy);
  }
  EXPECT_EQ(
      Card().look({.reading = {.temperature = 95}, .strangers = {{.memory = kMebibyte * 200}}}, 99).score,
      85);
}

TEST(GpuLedger, ACardThatKeepsRelapsingStaysOutLongerEachTime) {
  Card card;
  int changes = 0;
  GpuGrade grade = GpuGrade::kHealthy;
  for (int look = 0; look < 10'000; ++look) {
    const GpuGrade found = card.look({.is_slowed = look % 200 < 20}).grade;
    changes += std::exchange(grade, found) == found ? 0 : 1;
  }
  EXPECT_EQ(grade, GpuGrade::kDegrading);
  EXPECT_LE(changes, 9) << "in 50 spells of heat";
}

TEST(GpuLedger, AFailureLastsUntilARebootAndIsRememberedAfterIt) {
  Card card;
  card.look({.is_lost = true, .xids = {79}});
  card.now += 24h * 30;
  EXPECT_EQ(card.look({}, 99).summary(), "GPU 0 has failed: Xid 79, it has fallen off the bus");

  const std::string saved = format::to_json(card.ledger, format::JsonWriter::Style::kExact);
  card.ledger = format::from_json<GpuLedger>(saved).value();
  EXPECT_EQ(card.look({}).grade, GpuGrade::kFailed);

  card.ledger.note_reboot(card.now);
  EXPECT_EQ(std::pair(card.look({}).grade, card.look({}).score), std::pair(GpuGrade::kHealthy, 70));
  card.ledger.clear(card.now);
  EXPECT_EQ(card.look({}).score, 100);
}

}  // namespace
}  // namespace muster::agent
