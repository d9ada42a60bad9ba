#include "store/store.h"

#include <gmock/gmock.h>

#include <array>
#include <cstdlib>
#include <fstream>

#include "model/cron_schedule.h"
#include "model/service.h"
#include "os/files.h"
#include "os/process.h"
#include "store/migrations.h"
#include "store/transfer.h"

namespace muster::store {
namespace {

using ::testing::HasSubstr;

class FileTest : public ::testing::Test {
 protected:
  void SetUp() override { ASSERT_NE(::mkdtemp(folder_.data()), nullptr); }
  void TearDown() override { os::remove_tree(folder_); }

  [[nodiscard]] std::string file(const std::string& name = "muster.db") const { return folder_ + "/" + name; }

 private:
  std::string folder_ = ::testing::TempDir() + "muster-XXXXXX";
};

// One suite for both kinds of store.
class StoreTest : public FileTest, public ::testing::WithParamInterface<std::string_view> {
 protected:
  void SetUp() override {
    FileTest::SetUp();
    if (!is_postgres()) return;
    if (path().empty()) {
      ASSERT_EQ(os::variable("CI"), "") << "no test may skip in CI";
      GTEST_SKIP() << "needs PostgreSQL: run it under scripts/postgres.py";
    }
    ASSERT_TRUE(database()->run_script("DROP SCHEMA IF EXISTS muster CASCADE"));
  }

  [[nodiscard]] static bool is_postgres() { return GetParam() == "PostgreSQL"; }
  [[nodiscard]] std::string path() const {
    return is_postgres() ? os::variable("MUSTER_TEST_POSTGRES") : file();
  }
  [[nodiscard]] DatabasePtr database() const {
    return (is_postgres() ? open_postgres(path(), 1min) : open_sqlite(path())).value();
  }
};

INSTANTIATE_TEST_SUITE_P(Each, StoreTest, ::testing::Values("SQLite", "PostgreSQL"),
                         [](const auto& kind) { return std::string(kind.param); });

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

TEST_P(StoreTest, LoadsWhatHasNotEndedByteForByte) {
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

const std::string kBackToTheFirstFormat =
    "DROP TABLE steps; DROP TABLE secrets; DROP TABLE audit; ALTER TABLE tokens DROP COLUMN terms;"
    "DROP TABLE ledger; DROP TABLE spending; DROP TABLE charts; DROP TABLE samples; DROP TABLE services;"
    "DROP TABLE schedules; DROP TABLE pipelines; DROP TABLE pipeline_specs; DROP TABLE code;"
    "DROP TABLE rentals; DROP TABLE grid; DROP TABLE dispatches; PRAGMA user_version = 1;";

// It had 2 GPUs of node n1 from the first second to the fifth, and was preempted.
Batch with_an_attempt(Batch batch) {
  Job job = *batch.changes.jobs[0];
  const Task task{.node = "n1", .gpus = GpuSet::only(0) + GpuSet::only(1), .end = TaskEnd{}};
  job.attempts = {
      {.start = Instant{1s}, .end = Instant{5s}, .outcome = Outcome::kPreempted, .tasks = {task}}};
  batch.changes.jobs = {std::make_shared<const Job>(job)};
  batch.changes.ended_attempts = {{.job = job.id, .attempt = 1}};
  return batch;
}

std::vector<LedgerEntry> ledger_of(Store& store) {
  std::vector<LedgerEntry> entries;
  EXPECT_TRUE(store.read_ledger(Instant{}, Instant{1h}, [&](const LedgerEntry& entry) -> Result<> {
    entries.push_back(entry);
    return {};
  }));
  return entries;
}

TEST_F(FileTest, JobsFromBeforeTheLedgerAreEnteredInItOnce) {
  Batch ended = with_an_attempt(submission(2, Instant{5s}));
  ended.changes.nodes = {
      std::make_shared<const Node>(Node{.name = "n1", .report = {.hardware = {.gpu_type = "h100"}}})};
  for (const Batch& batch : {with_an_attempt(submission(1)), ended})
    ASSERT_TRUE(Store::open_for_writing(file())->commit(batch));
  ASSERT_TRUE(open_sqlite(file()).value()->run_script(kBackToTheFirstFormat));
  for (int opening = 0; opening < 2; ++opening) {
    Store store = Store::open_for_writing(file()).value();
    const std::vector<LedgerEntry> entries = ledger_of(store);
    ASSERT_EQ(entries.size(), 4) << "held and lost, for each";
    EXPECT_EQ(std::tuple(entries[0].gpu_type, entries[0].micro_gpus, entries[0].end),
              std::tuple("h100", 2'000'000, Instant{5s}));
  }
}

TEST_P(StoreTest, TheLedgerOutlivesJobsUntilItIsPrunedItself) {
  Store store = Store::open_for_writing(path()).value();
  ASSERT_TRUE(store.commit(with_an_attempt(submission(1, Instant{5s}))));
  EXPECT_EQ(store.prune(Instant{10s}, 100), 1);
  EXPECT_EQ(store.prune_usage(Instant{5s}, Instant{10s}), false);
  EXPECT_EQ(ledger_of(store).size(), 2);
  EXPECT_EQ(store.prune_usage(Instant{6s}, Instant{10s}), true);
  EXPECT_TRUE(ledger_of(store).empty());
}

TEST_F(FileTest, AJobOfTheFirstFormatStillWaitsForWhatItDid) {
  ASSERT_TRUE(Store::open_for_writing(file())->commit(submission(9)));
  ASSERT_TRUE(open_sqlite(file()).value()->run_script(
      kBackToTheFirstFormat +
      "UPDATE settings SET value = 10 WHERE name = 'next_job';"
      "UPDATE jobs SET record = json_set(record, '$.waiting_for', json('[7, 8]'))"));
  const SavedCluster saved = Store::open_for_writing(file())->load().value();
  EXPECT_EQ(saved.next_job, JobId{10});
  const Job& job = saved.jobs.at(0);
  ASSERT_EQ(job.waiting_for.size(), 2);
  EXPECT_EQ(std::pair(job.waiting_for[1].job, job.waiting_for[1].on),
            std::pair(JobId{8}, Milestone::kCompleted));
}

TEST_P(StoreTest, ACommitThatFailsLeavesNothing) {
  Store store = Store::open_for_writing(path()).value();
  Batch batch = submission(1);
  batch.new_tokens = {{.id = "twice"}, {.id = "twice"}};
  EXPECT_EQ(store.commit(batch).error().code, ErrorCode::kStorage);
  EXPECT_TRUE(store.load()->jobs.empty());
  EXPECT_TRUE(store.commit(submission(1)));
}

TEST_P(StoreTest, PagesThroughEndedJobsEvenWhereManyEndedAtOnce) {
  Store store = Store::open_for_writing(path()).value();
  for (int id = 0; const Duration end : {9s, 5s, 5s, 5s, 1s})
    ASSERT_TRUE(store.commit(submission(++id, Instant{end})));
  const std::vector<Job> first = store.ended_after(Instant{2s}, JobId{0}, 2).value();
  const std::vector<Job> rest = store.ended_after(*first.at(1).end, first[1].id, 5).value();
  ASSERT_EQ(rest.size(), 2);
  EXPECT_EQ((std::vector{first[0].id, first[1].id, rest[0].id, rest[1].id}),
            (std::vector{JobId{2}, JobId{3}, JobId{4}, JobId{1}}));
}

TEST_P(StoreTest, PrunesOnlyWhatEndedLongAgoAndNeverReusesAnId) {
  Store store = Store::open_for_writing(path()).value();
  ASSERT_TRUE(store.commit(submission(1)));
  ASSERT_TRUE(store.commit(submission(2, Instant{20s})));
  ASSERT_TRUE(store.commit(submission(3, Instant{5s})));
  EXPECT_EQ(store.prune(Instant{10s}, 100), 1);
  EXPECT_FALSE(store.find_job(JobId{3}).value());
  EXPECT_EQ(store.ended_jobs({.name = "it's \"x\"; --"})->size(), 1);
  EXPECT_EQ(store.load()->next_job, JobId{4});
}

TEST_P(StoreTest, ARetryKeyIsItsOwnersAlone) {
  Store store = Store::open_for_writing(path()).value();
  Batch batch = submission(1);
  batch.retry_keys[JobId{1}] = "key";
  ASSERT_TRUE(store.commit(batch));
  EXPECT_EQ(store.find_retry_key(Uid{7}, "key").value(), JobId{1});
  EXPECT_FALSE(store.find_retry_key(Uid{8}, "key").value());
  EXPECT_EQ(store.greatest_retry_key(Uid{7}), "key");
  EXPECT_EQ(store.greatest_retry_key(Uid{8}), "");
}

TEST_P(StoreTest, MigratesWholeOrNotAtAllAndRefusesWhatIsNewer) {
  ASSERT_TRUE(Store::open_for_writing(path())->commit(submission(1)));
  const DatabasePtr raw = database();
  std::vector<std::string_view> steps(migrations(*raw).begin(), migrations(*raw).end());
  steps.insert(steps.end(), {"ALTER TABLE jobs ADD COLUMN extra bigint DEFAULT 4", "NOT SQL"});
  EXPECT_FALSE(migrate(*raw, steps));
  EXPECT_EQ(Store::open_for_writing(path())->load()->jobs.size(), 1);

  steps.pop_back();
  ASSERT_TRUE(migrate(*raw, steps));
  EXPECT_EQ(raw->integer("SELECT extra FROM jobs").value(), 4);
  EXPECT_THAT(to_text(Store::open_for_writing(path()).error()), HasSubstr("run the newer muster"));
  EXPECT_THAT(to_text(back_up(path(), file("copy"), false).error()), HasSubstr("run the newer muster"));
}

// Something in every table.
Batch everything() {
  Batch batch = submission(1, Instant{5s});
  batch.retry_keys[JobId{1}] = "key";
  batch.changes.ended_steps = {{.job = JobId{1}, .attempt = 1, .step = {.number = 3}}};
  batch.changes.nodes = {
      std::make_shared<const Node>(Node{.name = "n1", .drain = Drain{.cause = Drain::Cause::kCheck}})};
  batch.changes.bookings = {{.name = "z"}, {.name = "a"}};
  batch.learned = {
      .usage = {{.queue = "q", .bytes = 9}}, .histories = {{.user = "ada"}}, .first_in_line = JobId{2}};
  batch.tails = {{{.job = JobId{1}, .attempt = 1}, {.offset = 7, .text = std::string("\0\xFF", 2)}}};
  batch.new_tokens = {{.id = "t", .user = {.name = "ada"}, .terms = {.scope = {.most = Role::kViewer}}}};
  batch.secrets = {{.owner = "user 7", .name = "hf", .sealed = "00"}};
  batch.spending = {{.queue = "q", .user = "ada", .gpus = {8}}};
  batch.measured = {
      {.kind = LedgerEntry::Kind::kMeasured, .end = Instant{9s}, .project = "p", .milliwatts = 6}};
  batch.charts = {{.job = JobId{1}, .attempt = 1, .json = "{}"}};
  batch.archives = {{.owner = Uid{7}, .digest = "sha256:named", .bytes = std::string("\0\xFF", 2)},
                    {.owner = Uid{7}, .digest = "sha256:unnamed", .bytes = "x"}};
  const PipelineSpec pipeline{.name = "p",
                              .jobs = {{.spec = {.name = "a", .staging = {.code = "sha256:named"}}}}};
  const auto shared = std::make_shared<const PipelineSpec>(pipeline);
  batch.changes.new_pipelines = {
      std::make_shared<const Pipeline>(Pipeline{.id = JobId{8}, .end = Instant{1s}, .spec = shared}),
      std::make_shared<const Pipeline>(Pipeline{.id = JobId{10}, .spec = shared})};
  batch.changes.workflows = {
      .services = {std::make_shared<const Service>(Service{.name = "chat", .wanted = 3})},
      .pipelines = batch.changes.new_pipelines,
      .schedules = {std::make_shared<const CronSchedule>(
          CronSchedule{.timing = {.cron = "@daily"}, .pipeline = pipeline})}};
  batch.changes.pools = {{.pool = "cloud", .bill = 2.5}};
  batch.changes.rentals = {
      {.pool = "cloud", .node = "cloud-1", .from = Instant{1h}, .until = Instant{2h}, .price = 2.5}};
  batch.changes.grid.price =
      std::make_shared<const GridForecast>(Series::hourly(std::array{-0.25}), Instant{6h});
  batch.dispatches = {
      {.owner = {.uid = Uid{7}}, .key = "open", .cluster = "east", .spec = JobSpec{.name = "far"}},
      {.owner = {.uid = Uid{7}}, .key = "done", .cluster = "west", .job = JobId{4}}};
  batch.samples = {{.at = Instant{1s}, .json = "[]"}};
  batch.audit = {
      {.number = 1, .time = Instant{1s}, .text = R"({"user":"ada"})", .hash = "a"},
      {.number = 2, .time = Instant{2s}, .text = R"({"user":"bob"})", .previous = "a", .hash = "b"}};
  return batch;
}

void expect_workflows(Store& store, const Workflows& saved) {
  EXPECT_EQ(saved.services.at(0)->wanted, 3);
  EXPECT_EQ(saved.schedules.at(0)->name(), "p");
  EXPECT_EQ(saved.pipelines.at(0)->id, JobId{10});
  EXPECT_EQ(store.find_pipeline(JobId{8}).value()->spec->jobs.at(0).spec.name, "a");
  EXPECT_EQ(store.pipelines_before(JobId{99}, false, 5)->at(1)->id, JobId{8});
  EXPECT_EQ(store.find_archive(Uid{7}, "sha256:named").value(), std::string("\0\xFF", 2));
  EXPECT_FALSE(store.has_archive(Uid{8}, "sha256:named").value());
}

void expect_reach(Store& store, const SavedCluster& saved) {
  EXPECT_EQ(saved.pools.at(0).bill, 2.5);
  EXPECT_EQ(store.rentals(Instant{90min}, Instant{3h})->at(0).price, 2.5);
  EXPECT_TRUE(store.rentals(Instant{2h}, Instant{3h})->empty());
  EXPECT_EQ(saved.grid.carbon, nullptr);
  EXPECT_EQ(saved.grid.price->series.mean(Instant{}, Instant{1h}), -0.25);
  EXPECT_EQ(saved.grid.price->good_until, Instant{6h});
  ASSERT_EQ(store.open_dispatches()->size(), 1);
  EXPECT_EQ(store.open_dispatches()->at(0).spec->name, "far");
  EXPECT_EQ(store.find_dispatch(Uid{7}, "done").value()->job, JobId{4});
  EXPECT_FALSE(store.find_dispatch(Uid{8}, "done").value());
}

void expect_everything(const std::string& location) {
  Store store = Store::open_for_writing(location).value();
  const SavedCluster saved = store.load().value();
  expect_workflows(store, saved.workflows);
  expect_reach(store, saved);
  EXPECT_EQ(saved.nodes.at(0).drain->cause, Drain::Cause::kCheck);
  EXPECT_EQ(saved.bookings.at(0).name + saved.bookings.at(1).name, "za");
  EXPECT_EQ(saved.learned.usage.at(0).bytes, 9);
  EXPECT_EQ(saved.learned.histories.at(0).user, "ada");
  EXPECT_EQ(saved.learned.first_in_line, JobId{2});
  EXPECT_EQ(store.tokens()->at(0).user.name, "ada");
  EXPECT_EQ(store.tokens()->at(0).terms.scope.most, Role::kViewer);
  EXPECT_EQ(store.secrets()->at(0).sealed, "00");
  EXPECT_EQ(store.audit_bounds()->head, (AuditHead{2, "b"}));
  EXPECT_EQ(store.audit_links({})->size(), 2);
  EXPECT_EQ(saved.spending.at(0).gpus.at(0), 8);
  EXPECT_EQ(ledger_of(store).at(0).milliwatts, 6);
  EXPECT_EQ(store.charts_of(JobId{1}, 1)->at(0), "{}");
  EXPECT_EQ(store.samples_of("", Instant{}, Instant{2s})->at(0), "[]");
  EXPECT_EQ(store.ended_jobs({.search = "\"x", .latest = true})->size(), 1);
  EXPECT_EQ(store.ended_jobs({.search = "%"})->size(), 0);
  EXPECT_EQ(store.audit_links({.user = "bob"})->at(0).previous, "a");
  EXPECT_EQ(store.audit_links({.until = Instant{1s}, .latest = true})->at(0).number, 1);
  EXPECT_EQ(store.ended_steps(JobId{1})->at(0).step.number, 3);
  EXPECT_EQ(store.find_tail({.job = JobId{1}, .attempt = 1}, OutputStream::kStdout).value()->text,
            std::string("\0\xFF", 2));
  EXPECT_EQ(store.find_retry_key(Uid{7}, "key").value(), JobId{1});
  EXPECT_EQ(store.whole_spec(JobId{1})->env.get().at("A"), "b");
  EXPECT_EQ(store.ended_among(JobId{1}, JobId{1})->size(), 1);
  EXPECT_EQ(store.ended_since(Instant{1s}, "ada")->size(), 1);
  EXPECT_EQ(store.ended_since(Instant{1s}, "bob")->size(), 0);
  EXPECT_EQ(store.ended_jobs({.state = {JobState::kFailed}, .user = "ada", .queue = "q", .array = JobId{1}})
                ->size(),
            1);
  EXPECT_EQ(store.ended_jobs({.state = {JobState::kCompleted}})->size(), 0);
}

TEST_P(StoreTest, KeepsEveryKindOfRecordAndReplacesEach) {
  Store store = Store::open_for_writing(path()).value();
  Batch batch = everything();
  ASSERT_TRUE(store.commit(batch));
  batch.new_tokens.clear();
  batch.changes.new_pipelines.clear();
  ASSERT_TRUE(store.commit(batch));
  ASSERT_TRUE(store.probe());
  expect_everything(path());
}

TEST_P(StoreTest, PrunesEndedPipelinesAndCodeThatNothingNames) {
  Store store = Store::open_for_writing(path()).value();
  ASSERT_TRUE(store.commit(everything()));
  EXPECT_EQ(store.size_of_archives(Uid{7}).value(), 3);
  for (int round = 0; round < 3; ++round) ASSERT_TRUE(store.prune_workflows(Instant{5h}, Instant{9h}));
  EXPECT_EQ(store.size_of_archives(Uid{7}).value(), 2);
  EXPECT_EQ(store.pipelines_before(JobId{99}, false, 5)->size(), 1);
}

TEST_P(StoreTest, ANewForecastLeavesThePastAsItWas) {
  Store store = Store::open_for_writing(path()).value();
  for (const Series& series : {Series::hourly(std::array{100., 100., 100., 100.}),
                               Series::hourly(std::array{300.}).shifted(90min)}) {
    Batch batch;
    batch.changes.grid.carbon = std::make_shared<const GridForecast>(series);
    ASSERT_TRUE(store.commit(batch));
  }
  const Series::Sum sum =
      store.grid_values(Optimize::kCarbon, Instant{}, Instant{9h})->sum(Instant{}, Instant{9h});
  EXPECT_EQ(sum.known, 150min);
  EXPECT_EQ(sum.value_hours, 450);
}

TEST_P(StoreTest, NeverPrunesAJobThatIsOnItsWayToAPeer) {
  Store store = Store::open_for_writing(path()).value();
  ASSERT_TRUE(store.commit(everything()));
  ASSERT_TRUE(store.prune_reach(Instant{99h}, Instant{99h}));
  EXPECT_TRUE(store.find_dispatch(Uid{7}, "open").value());
  EXPECT_FALSE(store.find_dispatch(Uid{7}, "done").value());
  EXPECT_TRUE(store.grid_values(Optimize::kCost, Instant{}, Instant{99h})->empty());
  EXPECT_TRUE(store.rentals(Instant{}, Instant{99h})->empty());
}

TEST_P(StoreTest, PrunesTheAuditTrailFromItsStartButNeverItsHead) {
  Store store = Store::open_for_writing(path()).value();
  ASSERT_TRUE(store.commit(everything()));
  EXPECT_EQ(store.prune_audit(Instant{1s}, 10).value(), 0);
  EXPECT_EQ(store.prune_audit(Instant{9s}, 10).value(), 1);
  EXPECT_EQ(store.audit_bounds()->first, 2);
  EXPECT_EQ(store.audit_links({})->at(0).number, 2);
}

TEST_P(StoreTest, ATokenOfTheThirdFormatHasNoScopeAndNoExpiry) {
  std::ofstream(file()).close();
  const DatabasePtr raw = database();
  ASSERT_TRUE(migrate(*raw, migrations(*raw).first(3)));
  ASSERT_TRUE(raw->run("INSERT INTO tokens VALUES (?, ?, ?, ?, ?)",
                       {"t", "hash", R"({"uid":7,"gid":7,"name":"ada"})", "", 5}));
  const StoredToken token = Store::open_for_writing(path())->tokens()->at(0);
  EXPECT_EQ(std::tuple(token.user.name, token.terms.scope.most, token.terms.expires),
            std::tuple("ada", Role::kAdmin, std::nullopt));
}

TEST_P(StoreTest, AnEarlierFormatIsSavedAsItWasBeforeItIsMigrated) {
  const std::string folder = os::parent_of(file());
  EXPECT_EQ(back_up_before_migrating(path(), folder).value(), std::nullopt);
  std::ofstream(file()).close();
  const DatabasePtr raw = database();
  ASSERT_TRUE(migrate(*raw, migrations(*raw).first(3)));
  ASSERT_TRUE(raw->run("INSERT INTO settings VALUES (?, ?)", {"cluster", "c"}));
  ASSERT_TRUE(raw->run("INSERT INTO tokens VALUES (?, ?, ?, ?, ?)",
                       {"t", "hash", R"({"uid":7,"gid":7,"name":"ada"})", "", 5}));
  EXPECT_THAT(to_text(back_up_before_migrating(path(), folder + "/absent").error()),
              HasSubstr("was not migrated"));

  const std::string saved = back_up_before_migrating(path(), folder).value().value();
  EXPECT_EQ(saved, file("muster-format-3.db"));
  EXPECT_EQ(format_of(*open_sqlite(saved).value(), 3), 3);
  EXPECT_EQ(Store::open_for_writing(saved)->tokens()->at(0).user.name, "ada");
  ASSERT_TRUE(Store::open_for_writing(path()));
  EXPECT_EQ(back_up_before_migrating(path(), folder).value(), std::nullopt);
}

TEST_P(StoreTest, ABackupHoldsEverythingAndIsRestoredWithoutReusingAnId) {
  Store store = Store::open_for_writing(path()).value();
  ASSERT_TRUE(store.take_lead({.id = "a"}));
  ASSERT_TRUE(store.save({{"cluster", "c"}}));
  ASSERT_TRUE(store.commit(everything()));
  Batch many;
  for (std::uint64_t id = 2; id < 6000; id += 5) {
    const Batch one = submission(id);
    many.changes.submitted.push_back(one.changes.jobs[0]);
    many.changes.next_job = one.changes.next_job;
  }
  many.changes.jobs = many.changes.submitted;
  ASSERT_TRUE(store.commit(many));

  EXPECT_EQ(back_up(path(), file("copy"), false).value().live_jobs, 1200);
  EXPECT_EQ(back_up(path(), file("copy"), false).error().code, ErrorCode::kConflict);
  ASSERT_TRUE(store.commit(submission(9000)));
  EXPECT_EQ(restore(file("copy"), path(), false).error().code, ErrorCode::kConflict);
  ASSERT_TRUE(store.commit(submission(9001)));

  EXPECT_EQ(restore(file("copy"), path(), true).value().jobs, 1201);
  EXPECT_EQ(store.commit(submission(9002)).error().code, ErrorCode::kUnavailable)
      << "its server must start over";
  expect_everything(path());
  const SavedCluster saved = Store::open_for_writing(path())->load().value();
  EXPECT_EQ(std::pair(saved.jobs.size(), saved.next_job), std::pair(std::size_t{1200}, JobId{9002}));
}

TEST_P(StoreTest, ALeaderThatHasBeenReplacedCanWriteNothing) {
  Store first = Store::open_for_writing(path()).value();
  Store second = Store::open_for_writing(path()).value();
  const std::int64_t epoch = first.take_lead({.id = "a", .address = "a:1"}).value();
  ASSERT_TRUE(first.commit(submission(1, Instant{1s})));
  if (is_postgres()) {
    EXPECT_THAT(second.take_lead({.id = "b"}).error().message, HasSubstr("a:1 leads"));
    EXPECT_FALSE(second.take_lead({.id = "a", .own_epoch = epoch - 1})) << "a copy of its state folder";
  }
  EXPECT_EQ(first.renew(epoch, 0s), true);

  EXPECT_GT(second.take_lead({.id = "b"}).value(), epoch);
  EXPECT_EQ(first.renew(epoch, kLease), false);
  EXPECT_EQ(first.commit(submission(2)).error().code, ErrorCode::kUnavailable);
  EXPECT_FALSE(first.save({{"cluster", "x"}}));
  EXPECT_FALSE(first.prune(Instant{9s}, 10));
  EXPECT_EQ(second.load()->next_job, JobId{2});
  EXPECT_TRUE(second.find_job(JobId{1}).value());
}

TEST_P(StoreTest, ADamagedRecordIsNamed) {
  ASSERT_TRUE(Store::open_for_writing(path())->commit(submission(41)));
  ASSERT_TRUE(database()->run_script("UPDATE jobs SET record = '{\"id\": 4'"));
  EXPECT_THAT(to_text(Store::open_for_writing(path())->load().error()),
              HasSubstr("record of job 41 is damaged"));
}

TEST_F(FileTest, LeavesAFileThatIsNoStoreAsItIs) {
  const std::string junk(5000, 'x');
  std::ofstream(file()) << junk;
  EXPECT_THAT(to_text(Store::open_for_writing(file()).error()), HasSubstr("left as it is"));
  EXPECT_THAT(to_text(restore(file(), file("new"), false).error()), HasSubstr("nothing was changed"));
  EXPECT_EQ(os::read_file(file()), junk);
  EXPECT_FALSE(os::exists(file("new")));
}

TEST_F(FileTest, LeavesAStoreWithADamagedPageAsItIs) {
  ASSERT_TRUE(Store::open_for_writing(file())->commit(everything()));
  const std::string whole = os::read_file(file()).value();
  for (const std::string& damaged : {std::string(whole).replace(4096 * std::size_t{6}, 64, 64, '\x55'),
                                     whole.substr(0, whole.size() / 2)}) {
    std::ofstream(file()) << damaged;
    EXPECT_THAT(to_text(Store::open_for_writing(file()).error()), HasSubstr("left as it is"));
    EXPECT_EQ(os::read_file(file()), damaged);
  }
}

}  // namespace
}  // namespace muster::store
