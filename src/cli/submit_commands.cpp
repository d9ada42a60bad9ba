// submit and run.
#include <fmt/core.h>

#include <csignal>

#include "cli/commands.h"
#include "cli/job_output.h"
#include "cli/job_request.h"
#include "cli/job_text.h"
#include "cli/reach_text.h"
#include "cli/sharing_text.h"
#include "cli/terminal.h"
#include "format/records.h"
#include "os/clock.h"
#include "os/process.h"

namespace muster::cli {
namespace {

using client::Client;

void note_warnings(const api::Job& job) {
  for (const std::string& warning : job.warnings) note("warning: " + warning);
}

Result<int> dry_run(Client& client, const JobSpec& spec, bool as_json) {
  const Result<api::Job> job = client.call<api::Job>("POST", "/v1/dry-run", client::body_of(spec));
  MUSTER_TRY(job);
  as_json ? print_json(*job) : print(outlook_of(*job, job->submit, /*supposed=*/true));
  note_warnings(*job);
  return 0;
}

Result<int> ask_for_bids(Client& client, const JobSpec& spec, bool as_json) {
  const Result<api::BidList> list = client.call<api::BidList>("POST", "/v1/bids", client::body_of(spec));
  MUSTER_TRY(list);
  as_json ? print_json(list->bids) : print(bids_table(list->bids, terminal_width()));
  return list->bids.front().refusal ? 1 : 0;
}

Result<int> submit(Client& client, const Invocation& invocation) {
  const Result<JobSpec> spec = requested_job(client, invocation);
  MUSTER_TRY(spec);
  if (invocation.has("dry_run") && invocation.text("cluster") == kBestCluster)
    return ask_for_bids(client, *spec, invocation.has("json"));
  client = client.turned_to(invocation.text("cluster"));
  if (invocation.has("dry_run")) return dry_run(client, *spec, invocation.has("json"));
  const Result<api::Job> job = client.submit(*spec);
  MUSTER_TRY(job);
  note_warnings(*job);
  invocation.has("json") ? print_json(*job) : print(job->address() + "\n");
  if (job->state == JobState::kCancelled) note(fate_of(*job));
  return 0;
}

// A job in the foreground: its output is ours, and our signals are its.
class Foreground {
 public:
  Foreground(Client& client, OutputOptions options)
      : client_(client),
        signals_(client.loop(), {SIGINT, SIGTERM, SIGHUP}, [this](int number) { interrupted(number); }),
        output_(client, options, [this](const Result<>& printed) { finish(printed); }) {}

  Result<api::Job> run(const JobSpec& spec) {
    Result<api::Job> job = client_.submit(spec);
    MUSTER_TRY(job);
    note_warnings(*job);
    client_ = client_.turned_to(job->cluster);
    if (!job->cluster.empty()) note("it is job " + job->address());
    ref_ = job->ref;
    address_ = job->address();
    if (interruptions_ > 0) cancel({});
    output_.update(*job);
    const client::JobFeed feed(
        client_, {job->ref},
        {.on_job = [this](const api::Job& latest) { changed(latest); },
         .on_outage = [](const Error& why) { note(why.message + "; the job goes on, and so do we"); },
         .on_failure = [this](const Error& why) { finish(std::unexpected(why)); }});
    client_.loop().run();
    MUSTER_TRY(result_);
    return output_.job().value_or(*job);
  }

  [[nodiscard]] int last_signal() const { return last_signal_; }

 private:
  void changed(const api::Job& job) {
    if (job.reason && std::exchange(told_reason_, job.reason->code) != job.reason->code) {
      note(fmt::format("job {} is waiting: {}", job.address(), job.reason->text));
    }
    if (!job.reason) told_reason_.reset();
    const std::optional<Stall> stall =
        job.state == JobState::kRunning && !job.attempts.empty() ? job.attempts.back().stall : std::nullopt;
    if (!std::exchange(told_stall_, stall.has_value()) && stall)
      note(fmt::format("warning: job {} may have stalled: {}", job.address(), stall->text(os::now())));
    output_.update(job);
  }

  void interrupted(int number) {
    last_signal_ = number;
    ++interruptions_;
    if (!ref_ && interruptions_ > 1) std::_Exit(128 + number);
    if (!ref_) return;  // It is cancelled as soon as it has an id.
    if (interruptions_ == 1) {
      if (number == SIGINT) note(fmt::format("stopping job {}; press Ctrl-C again to kill it", address_));
      cancel({.signal = number == SIGINT ? std::optional(Signal::kInterrupt) : std::nullopt});
    } else if (interruptions_ == 2) {
      cancel({.grace = 0s});
    } else {
      finish(fail(ErrorCode::kUnavailable, fmt::format("left job {} before it had ended", address_),
                  "`muster jobs` shows whether it still runs"));
    }
  }

  void cancel(const api::CancelRequest& how) {
    const auto on_done = [this, how](Result<net::HttpMessage> answer) {
      const Result<std::string> done = client_.interpret(std::move(answer));
      if (done) return;
      if (client_.worth_retrying(done.error())) {
        retry_.after(200ms, [this, how] { cancel(how); });
      } else {
        report(done.error());
      }
    };
    cancelling_.emplace(
        client_.loop(), client_.endpoint(),
        client_.request("POST", Client::job_path(ref_.value_or(JobRef{})) + "/cancel", client::body_of(how)),
        60s, net::HttpCall::Handlers{.on_done = on_done});
  }

  void finish(const Result<>& result) {
    result_ = result;
    client_.loop().stop();
  }

  Client& client_;
  net::Signals signals_;
  JobOutput output_;
  std::optional<JobRef> ref_;
  std::string address_;
  std::optional<ReasonCode> told_reason_;
  std::optional<net::HttpCall> cancelling_;
  net::Timer retry_{client_.loop()};
  bool told_stall_ = false;
  int interruptions_ = 0;
  int last_signal_ = 0;
  Result<> result_;
};

Result<int> run_in_foreground(Client& client, const Invocation& invocation) {
  Result<JobSpec> spec = requested_job(client, invocation);
  MUSTER_TRY(spec);
  if (spec->array)
    return fail(ErrorCode::kInvalid, "run follows one job, and an array is many",
                "use `muster submit`, then `muster wait`");
  if (!os::variable("MUSTER_JOB_TOKEN").empty() &&
      client.call<api::Status>("GET", "/v1/status").value_or(api::Status{}).job) {
    return fail(ErrorCode::kForbidden,
                "here you have only this job's token, which can submit another job but not follow it",
                "use `muster submit`, or put a token of your own in MUSTER_TOKEN");
  }
  if (invocation.has("tty") && invocation.has("cluster"))
    return fail(ErrorCode::kInvalid, "a terminal is not relayed between clusters", "log in to that one");
  client = client.turned_to(invocation.text("cluster"));
  if (invocation.has("tty")) return run_on_terminal(client, std::move(*spec));
  if (!spec->output.empty()) note("the output goes to " + spec->output);
  if (!spec->error.empty()) note("standard error goes to " + spec->error);
  spec->split_stderr |= spec->output.empty();
  spec->interactive |= !spec->checkpoint && !spec->is_elastic();
  os::raise_open_file_limit();  // Each stream of each rank is a connection.

  int signal = 0;
  Result<api::Job> job;
  {
    Foreground foreground(client, {.follow = true,
                                   .with_stdout = spec->output.empty(),
                                   .with_stderr = spec->split_stderr && spec->error.empty(),
                                   .label = invocation.has("label") || terminal_width().has_value(),
                                   .json = invocation.has("json")});
    job = foreground.run(*spec);
    signal = foreground.last_signal();
  }
  MUSTER_TRY(job);
  if (output_failed()) {  // As in `muster run ... | head`.
    MUSTER_TRY(client.call<api::Job>("POST", Client::job_path(job->ref) + "/cancel"));
    return 128 + SIGPIPE;
  }
  if (invocation.has("json")) print(format::to_json(*job, format::JsonWriter::Style::kPublic) + "\n");
  if (job->state != JobState::kCompleted) note(fate_of(*job));
  const bool has_own_status = job->signal || job->exit_code.value_or(0) != 0;
  return signal != 0 && job->state == JobState::kCancelled && !has_own_status ? 128 + signal
                                                                              : exit_status_of(*job);
}

}  // namespace

std::vector<Command> submit_commands() {
  std::vector<Flag> run_flags = job_flags();
  constexpr Flag kWhere{
      .name = "cluster", .value = "NAME", .help = "Send it to that peer, or with `auto` to the best cluster"};
  run_flags.insert(run_flags.end(), {kWhere, kLabelFlag, kTtyFlag});
  std::vector<Flag> submit_flags = job_flags();
  submit_flags.push_back(kWhere);
  submit_flags.push_back({.name = "dry_run", .help = "Only say when it would start, and what would help"});
  return {
      {.name = "submit",
       .section = "Jobs",
       .summary = "Queue a job, and print its id",
       .words = Words::kProgram,
       .usage = "[-- COMMAND...]",
       .flags = std::move(submit_flags),
       .details = "The job runs as you, in this directory and with this environment. Once its id is printed, "
                  "it is on disk. "
                  "Sizes are binary (512M, 64G), and durations have a unit (90s, 1h30m, 2d).",
       .examples = {"muster submit --gpus 16 --time 4h -- torchrun train.py",
                    "muster submit -f job.yaml --retries 2",
                    "muster submit --array 0-99%10 --script sweep.sh",
                    "muster submit --after 41 -- python evaluate.py"},
       .run = with_client<submit>},
      {.name = "run",
       .section = "Jobs",
       .summary = "Run a job, show its output, and exit with its status",
       .words = Words::kProgram,
       .usage = "[-- COMMAND...]",
       .flags = std::move(run_flags),
       .details = "Ctrl-C goes to the job, and a second one kills it. A job that timed out gives 124. With "
                  "--json, each "
                  "piece of output is a line of JSON, and the last line is the job.",
       .examples = {"muster run --gpus 1 -- nvidia-smi", "muster run --nodes 2 --label -- hostname"},
       .run = with_client<run_in_foreground>},
  };
}

}  // namespace muster::cli
