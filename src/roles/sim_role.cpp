#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>

#include "cli/commands.h"
#include "cli/terminal.h"
#include "format/units.h"
#include "model/config_doubts.h"
#include "model/limits.h"
#include "model/policy.h"
#include "model/text.h"
#include "os/files.h"
#include "roles/roles.h"
#include "roles/sim_report.h"
#include "sim/federating.h"
#include "sim/scenario_files.h"
#include "sim/trace.h"

namespace muster::roles {
namespace {

// On a terminal, one line that is redrawn; in a log, a line now and then. A short run shows nothing.
class ProgressLine {
 public:
  explicit ProgressLine(std::string name) : name_(std::move(name)) {}
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine() {
    if (drawn_) std::ignore = os::write_all(STDERR_FILENO, "\r\x1b[K");
  }

  bool operator()(std::size_t ended, std::size_t all) {
    if (++calls_ % 64 != 0 || Clock::now() < due_) return true;
    due_ = Clock::now() + (on_terminal_ ? 200ms : 10s);
    const std::string text = fmt::format("{}: {}% ({} of {} jobs)", name_, 100 * ended / all, ended, all);
    drawn_ = on_terminal_;
    on_terminal_ ? static_cast<void>(os::write_all(STDERR_FILENO, "\r" + text)) : cli::note(text);
    return true;
  }

 private:
  using Clock = std::chrono::steady_clock;

  std::string name_;
  bool on_terminal_ = ::isatty(STDERR_FILENO) == 1;
  Clock::time_point due_ = Clock::now() + (on_terminal_ ? 1s : 10s);
  std::uint64_t calls_ = 0;
  bool drawn_ = false;
};

Result<sim::Scenario> read_scenario(const std::string& file) {
  return sim::load_scenario(file, [&](const std::string& path) {
    return path == file ? os::read_file(path, limits::kScenarioBytes) : os::read_file(path);
  });
}

Result<std::optional<sim::Trace>> trace_of(const cli::Invocation& invocation) {
  if (!invocation.has("trace")) return std::nullopt;
  const std::string file = invocation.text("trace");
  const Result<std::string> bytes = os::read_file(file == "-" ? "/dev/stdin" : file, limits::kTraceBytes);
  MUSTER_TRY(bytes);
  Result<sim::Trace> trace = sim::read_trace(*bytes, file);
  MUSTER_TRY(trace);
  return std::move(*trace);
}

// The other configuration gets the first one's work, whatever work it has itself.
Result<std::vector<sim::Run>> runs_for(const cli::Invocation& invocation) {
  Result<sim::Scenario> first = read_scenario(invocation.words[0]);
  MUSTER_TRY(first);
  std::vector<sim::Run> runs;
  runs.push_back({.name = invocation.words[0], .scenario = std::move(*first)});
  if (!invocation.has("compare")) return runs;

  Result<sim::Scenario> other = read_scenario(invocation.text("compare"));
  MUSTER_TRY(other);
  const sim::Scenario& work = runs[0].scenario;
  other->jobs = work.jobs;
  other->until = work.until;
  other->events = work.events;
  const Policy policy(other->config);
  const auto lacks_node = [&](const sim::Event& event) {
    if (event.action == sim::Event::Action::kReclaim) return policy.pool_of(event.node) == nullptr;
    return !event.node.empty() && std::ranges::none_of(other->config.nodes, [&](const NodeEntry& entry) {
      return std::ranges::count(entry.names.names, event.node) > 0;
    });
  };
  const std::size_t dropped = std::erase_if(other->events, lacks_node);
  runs.push_back({.name = invocation.text("compare"), .scenario = std::move(*other)});
  if (dropped > 0)
    runs[1].notes.push_back(counted(static_cast<std::int64_t>(dropped), "event") +
                            " left out, for nodes that it lacks");
  return runs;
}

Result<> add_work(sim::Run& run, const std::optional<sim::Trace>& trace) {
  if (trace) {
    for (const auto& [change, jobs] : sim::add_trace(run.scenario, *trace))
      run.notes.push_back(fmt::format("{} {}", counted(jobs, "job"), change));
  }
  if (run.scenario.jobs.empty() && !run.scenario.until) {
    return fail(ErrorCode::kInvalid, run.name + " has no jobs",
                "list some under `jobs`, or give a trace with --trace");
  }
  return {};
}

// Each keeps its own jobs, and is offered the first one's.
Result<> add_peers(std::vector<sim::Run>& runs, const std::string& files) {
  for (const std::string_view file : format::split(files, ',')) {
    Result<sim::Scenario> peer = read_scenario(std::string(file));
    MUSTER_TRY(peer);
    peer->until = runs[0].scenario.until;
    runs.push_back({.name = std::string(file), .scenario = std::move(*peer), .is_peer = true});
  }
  std::vector<sim::Scenario*> clusters(runs.size());
  std::ranges::transform(runs, clusters.begin(), [](sim::Run& run) { return &run.scenario; });
  const std::string& home = runs[0].scenario.config.federation.name;
  const std::int64_t offered = std::ssize(runs[0].scenario.jobs);
  ProgressLine progress("choosing clusters");
  const auto berths = sim::route_jobs(clusters, (home.empty() ? "home" : home) + ":", std::ref(progress));
  MUSTER_TRY(berths);
  for (std::size_t at = 1; at < runs.size(); ++at)
    runs[at].notes.push_back(fmt::format("it takes {} of the {} of {}",
                                         std::ranges::count(*berths, at, &sim::Berth::cluster),
                                         counted(offered, "job"), runs[0].name));
  return {};
}

Result<> carry_out(sim::Run& run) {
  std::ranges::move(doubts_about(run.scenario.config), std::back_inserter(run.notes));
  if (run.scenario.config.carbon.service)
    run.notes.emplace_back(
        "a simulation asks no service for a forecast, so nothing is deferred for carbon; give `hourly` or a "
        "`file`");
  ProgressLine progress(run.name);
  Result<sim::Schedule> schedule = sim::simulate(run.scenario, std::ref(progress));
  if (!schedule)
    return fail(schedule.error().code, run.name + ": " + schedule.error().message, schedule.error().hint);
  run.schedule = std::move(*schedule);
  run.summary = sim::summarize(run.scenario, run.schedule);

  const auto rejected = std::ranges::find(run.schedule.jobs, JobState::kRejected, &api::Job::state);
  if (rejected != run.schedule.jobs.end()) {
    run.notes.push_back(fmt::format("{} rejected; the first, {}: {}",
                                    counted(run.summary.states[JobState::kRejected], "job"),
                                    in_quotes(rejected->name), rejected->message));
  }
  return {};
}

Result<> write_page(const std::string& path, std::span<const sim::Run> runs) {
  const Result<os::Fd> file = os::open_file(path, O_WRONLY | O_CREAT | O_TRUNC, 0666);
  MUSTER_TRY(file);
  if (!os::write_all(file->get(), sim::page_of(runs))) return os::cannot("write", path);
  return {};
}

Result<int> simulate(const cli::Invocation& invocation) {
  if (invocation.has("peers") && invocation.has("compare"))
    return fail(ErrorCode::kInvalid, "--peers and --compare can't be combined", "run it once for each");
  Result<std::vector<sim::Run>> runs = runs_for(invocation);
  MUSTER_TRY(runs);
  const Result<std::optional<sim::Trace>> trace = trace_of(invocation);
  MUSTER_TRY(trace);
  if (*trace) runs->front().notes = notes_on(**trace);
  for (sim::Run& run : *runs) MUSTER_TRY(add_work(run, *trace));
  if (invocation.has("peers")) MUSTER_TRY(add_peers(*runs, invocation.text("peers")));
  for (sim::Run& run : *runs) MUSTER_TRY(carry_out(run));

  cli::print(invocation.has("json") ? report_as_json(*runs, *trace) : report_as_text(*runs));
  // What was left out or changed must not go unseen by someone who pipes the JSON on.
  for (const std::string& note :
       invocation.has("json") && *trace ? runs->front().notes : std::vector<std::string>())
    cli::note(note);
  if (invocation.has("html")) MUSTER_TRY(write_page(invocation.text("html"), *runs));
  return 0;
}

}  // namespace

cli::Command sim_command() {
  return {
      .name = "sim",
      .section = "Setting up",
      .summary = "Run a scenario, or replay a trace, in virtual time",
      .words = cli::Words::kOne,
      .usage = "FILE",
      .flags =
          {{.name = "trace",
            .value = "FILE",
            .help = "Jobs from sacct, a table, SWF, Philly, Helios or openb; may be gzipped"},
           {.name = "compare", .value = "FILE", .help = "Run the same jobs under this configuration too"},
           {.name = "peers",
            .value = "FILE,...",
            .help = "Scenarios of other clusters; each job goes where --cluster auto would send it"},
           {.name = "html", .value = "FILE", .help = "Write a page with use over time, waits and a timeline"},
           cli::kJsonFlag},
      .details =
          "FILE is a configuration that declares its nodes, with or without jobs and events; or openb's list "
          "of nodes. The scheduler is the one that a real cluster runs, and is never told how long a job "
          "will take.",
      .examples = {"muster sim examples/sim/scenario.yaml",
                   "muster sim cluster.yaml --trace last-month.txt --compare other.yaml --html report.html"},
      .run = simulate};
}

}  // namespace muster::roles
