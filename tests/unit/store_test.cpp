#include "store/store.h"

#include <gmock/gmock.h>

#include <array>
#include <cstdlib>
#include <fstream>

#include "os/files.h"
#include "store/migrations.h"

namespace muster::store {
namespace {

using ::testing::HasSubstr;

class StoreTest : public ::testing::Test {
 protected:
  void SetUp() override { ASSERT_NE(::mkdtemp(folder_.data()), nullptr); }
  void TearDown() override { os::remove_tree(folder_); }

  [[nodiscard]] std::string path() const { return folder_ + "/muster.db"; }

 private:
  std::string folder_ = ::testing::TempDir() + "muster-XXXXXX";
};

Batch submission(std::uint64_t id, std::optional<Instant> end = std::nullopt) {
  const JobSpec spec{.name = "it's \"x\"; --",
                     .queue = "q",
                     .groups = {{.script = std::string("a\0\xFF", 3)}},
                     .env = SharedEnvironment(Environment{{"A", "b"}})};
  const auto job = std::make_shared<const Job>(Job{.id = JobId{id},
                                                   .spec = std::make_shared<const JobSpec>(spec),
                                                   .owner = {.uid = Uid{7}, .name = "ada"},
                                                   .state = end ? JobState::kFailed : JobState::kPending,
                                                   .end = end});
  return {.changes = {.next_job = JobId{id + 1}, .submitted = {job}, .jobs = {job}}};
}

TEST_F(StoreTest, LoadsWhatHasNotEndedByteForByte) {
  {
    Store store = Store::open_for_writing(path()).value();
    ASSERT_TRUE(store.commit(submission(1)));
    ASSERT_TRUE(store.commit(submission(2, Instant{5s})));
  }
  const SavedCluster saved = Store::open_for_writing(path())->load().value();
  ASSERT_EQ(saved.jobs.size(), 1);
  EXPECT_EQ(saved.jobs[0].spec->groups[0].script, std::string("a\0\xFF", 3));
  EXPECT_EQ(saved.jobs[0].spec->env.get().at("A"), "b");
  EXPECT_EQ(saved.next_job, JobId{3});
}

TEST_F(StoreTest, AJobOfTheFirstFormatStillWaitsForWhatItDid) {
  ASSERT_TRUE(Store::open_for_writing(path())->commit(submission(9)));
  {
    Database database = Database::open(path()).value();
    ASSERT_TRUE(
        database.run_script("DROP TABLE steps; PRAGMA user_version = 1;"
                            "UPDATE jobs SET record = json_set(record, '$.waiting_for', json('[7, 8]'))"));
  }
  const Job job = Store::open_for_writing(path())->load().value().jobs.at(0);
  ASSERT_EQ(job.waiting_for.size(), 2);
  EXPECT_EQ(std::pair(job.waiting_for[1].job, job.waiting_for[1].on),
            std::pair(JobId{8}, Milestone::kCompleted));
}

TEST_F(StoreTest, ACommitThatFailsLeavesNothing) {
  Store store = Store::open_for_writing(path()).value();
  Batch batch = submission(1);
  batch.new_tokens = {{.id = "twice"}, {.id = "twice"}};
  EXPECT_EQ(store.commit(batch).error().code, ErrorCode::kStorage);
  EXPECT_TRUE(store.load()->jobs.empty());
  EXPECT_TRUE(store.commit(submission(1)));
}

TEST_F(StoreTest, PrunesOnlyWhatEndedLongAgoAndNeverReusesAnId) {
  Store store = Store::open_for_writing(path()).value();
  ASSERT_TRUE(store.commit(submission(1)));
  ASSERT_TRUE(store.commit(submission(2, Instant{20s})));
  ASSERT_TRUE(store.commit(submission(3, Instant{5s})));
  EXPECT_EQ(store.prune(Instant{10s}, 100), 1);
  EXPECT_FALSE(store.find_job(JobId{3}).value());
  EXPECT_EQ(store.ended_jobs({.name = "it's \"x\"; --"})->size(), 1);
  EXPECT_EQ(store.load()->next_job, JobId{4});
}

TEST_F(StoreTest, ARetryKeyIsItsOwnersAlone) {
  Store store = Store::open_for_writing(path()).value();
  Batch batch = submission(1);
  batch.retry_keys[JobId{1}] = "key";
  ASSERT_TRUE(store.commit(batch));
  EXPECT_EQ(store.find_retry_key(Uid{7}, "key").value(), JobId{1});
  EXPECT_FALSE(store.find_retry_key(Uid{8}, "key").value());
}

TEST_F(StoreTest, MigratesWholeOrNotAtAllAndRefusesWhatIsNewer) {
  ASSERT_TRUE(Store::open_for_writing(path())->commit(submission(1)));
  Database database = Database::open(path()).value();
  std::vector<std::string_view> steps(migrations().begin(), migrations().end());
  steps.insert(steps.end(), {"ALTER TABLE jobs ADD COLUMN extra DEFAULT 4", "NOT SQL"});
  EXPECT_FALSE(migrate(database, steps));
  EXPECT_EQ(Store::open_for_writing(path())->load()->jobs.size(), 1);

  steps.pop_back();
  ASSERT_TRUE(migrate(database, steps));
  EXPECT_EQ(database.integer("SELECT extra FROM jobs").value(), 4);
  EXPECT_THAT(to_text(Store::open_for_writing(path()).error()), HasSubstr("run the newer muster"));
}

TEST_F(StoreTest, LeavesAFileThatIsNoStoreAsItIs) {
  const std::string junk(5000, 'x');
  std::ofstream(path()) << junk;
  EXPECT_THAT(to_text(Store::open_for_writing(path()).error()), HasSubstr("left as it is"));
  EXPECT_EQ(os::read_file(path()), junk);
}

}  // namespace
}  // namespace muster::store
