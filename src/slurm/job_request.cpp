#include "slurm/job_request.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "client/submitter.h"
#include "client/waiting.h"
#include "format/units.h"
#include "os/clock.h"
#include "os/files.h"
#include "os/process.h"
#include "os/users.h"
#include "slurm/containers.h"
#include "slurm/exporting.h"
#include "slurm/job_notes.h"
#include "slurm/job_options.h"
#include "slurm/job_placing.h"
#include "slurm/partitions.h"
#include "slurm/values.h"

namespace muster::slurm {
namespace {

Result<> apply_destination(const Given& given, const api::Site& site, JobSpec& spec) {
  const std::vector<std::string> clusters = given.list("clusters");
  if (!clusters.empty() &&
      std::ranges::count(clusters, site.slurm.cluster) + std::ranges::count(clusters, "all") == 0)
    return fail(ErrorCode::kInvalid, fmt::format("--clusters: the only cluster is '{}'", site.slurm.cluster));
  JobChange change;
  const std::vector<std::string> partitions = given.list("partition");
  if (!partitions.empty()) MUSTER_TRY(apply_partition(site, partitions.front(), change));
  if (given.has("account")) apply_account(site, given.text("account"), change);
  if (partitions.empty()) {
    JobChange usual;
    MUSTER_TRY(apply_partition(site, default_partition(site), usual));
    change.node_set = usual.node_set;
    if (!change.queue) change.queue = usual.queue;
  }
  spec.queue = change.queue.value_or("");
  spec.node_set = change.node_set.value_or("");
  spec.project = change.project.value_or("");
  const Result<int> priority = priority_for(given, site);
  MUSTER_TRY(priority);
  spec.priority = *priority;
  return {};
}

// [B:]SIGNAL[@SECONDS]
Result<> apply_warning(std::string_view text, JobSpec& spec) {
  const std::size_t colon = text.find(':');
  const std::string_view flags = text.substr(0, colon == std::string_view::npos ? 0 : colon);
  if (flags.find_first_not_of("BbRr") != std::string_view::npos)
    return fail(ErrorCode::kInvalid, "only B: or R: may come before the signal");
  spec.warn_target =
      flags.find_first_of("Bb") == std::string_view::npos ? SignalTarget::kSteps : SignalTarget::kProgram;
  text.remove_prefix(colon + 1);
  const std::size_t at = text.find('@');
  const Result<Signal> signal = format::parse_signal(text.substr(0, at));
  MUSTER_TRY(signal);
  spec.warn_signal = *signal;
  const Result<std::int64_t> seconds =
      at == std::string_view::npos ? 60 : format::parse_integer(text.substr(at + 1), 0, 65535);
  MUSTER_TRY(seconds);
  spec.warn_before = 1s * *seconds;
  return {};
}

Result<> apply_times(const Given& given, JobSpec& spec) {
  const Instant now = os::now();
  const auto moment = [&](std::string_view text) { return parse_moment(text, now); };
  MUSTER_TRY(given.read("time", spec.time, parse_time_limit));
  MUSTER_TRY(given.read("begin", spec.begin, moment));
  std::optional<Instant> deadline;
  MUSTER_TRY(given.read("deadline", deadline, moment));
  if (deadline) spec.max_wait = *deadline - now - spec.time.value_or(0s);
  if (spec.max_wait && spec.max_wait < 0s)
    return fail(ErrorCode::kInvalid, "--deadline: the time limit would not be over by then");
  if (given.has("immediate")) {
    std::optional<int> seconds = 1;
    if (!given.text("immediate").empty()) MUSTER_TRY(given.read_count("immediate", seconds, 0));
    spec.max_wait = 1s * *seconds;
  }
  if (given.has("signal")) {
    if (const Result<> applied = apply_warning(given.text("signal"), spec); !applied)
      return Given::blame("signal", applied.error());
  }
  Dependencies dependencies;
  MUSTER_TRY(given.read("dependency", dependencies, parse_dependencies));
  spec.depends = std::move(dependencies.all);
  spec.depends_on_any = dependencies.any_will_do;
  spec.keep_if_unmet = true;
  return {};
}

Result<> apply_licences(const Given& given, JobSpec& spec) {
  const Result<Quantities> licences = parse_licences(given.text("licenses"));
  if (!licences) return Given::blame("licenses", licences.error());
  for (const auto& [name, count] : *licences) spec.groups.front().resources[name] = count;
  return {};
}

Environment variables_for(const Given& given, const JobRequest& request, const std::string& submitted_in) {
  Environment variables{{"SLURM_CLUSTER_NAME", request.site.slurm.cluster},
                        {"SLURM_SUBMIT_DIR", submitted_in},
                        {"SLURM_SUBMIT_HOST", os::host_name()},
                        {"SLURM_JOB_UID", std::to_string(std::to_underlying(os::own_uid()))},
                        {"SLURM_JOB_GID", std::to_string(::getgid())}};
  for (const auto& [option, name] : {std::pair("gpu-bind", "SLURM_GPU_BIND"),
                                     {"distribution", "SLURM_DISTRIBUTION"},
                                     {"open-mode", "SLURM_OPEN_MODE"},
                                     {"dependency", "SLURM_JOB_DEPENDENCY"}}) {
    if (given.has(option)) variables[name] = given.text(option);
  }
  return variables;
}

Result<> check_value(const std::string& option, const std::string& text) {
  if (option == "exclusive" && !text.empty() && !same_word(text, "user") && !same_word(text, "mcs") &&
      !same_word(text, "topo"))
    return fail(ErrorCode::kInvalid, "--exclusive takes no value, or user, mcs or topo");
  Given alone;
  alone.set(option, text);
  JobSpec spec;
  MUSTER_TRY(alone.read("kill-on-invalid-dep", spec.keep_if_unmet, format::parse_bool));
  MUSTER_TRY(read_size(alone));
  MUSTER_TRY(truncates_output(alone));
  return apply_times(alone, spec);
}

}  // namespace

Result<> check_values(Tool& tool, const Given& given) {
  for (const char* option : {"time", "begin", "deadline", "signal", "mem", "mem-per-cpu", "mem-per-gpu",
                             "nodes", "open-mode", "exclusive", "kill-on-invalid-dep"}) {
    const Result<> checked = given.has(option) ? check_value(option, given.text(option)) : Result<>();
    if (!checked) return tool.misused(checked.error());
  }
  return {};
}

Result<JobRequest> job_request(Tool& tool, const Given& given) {
  Result<Size> size = read_size(given);
  MUSTER_TRY(size);
  JobRequest request{.spec = {.name = given.text("job-name"),
                              .comment = given.text("comment"),
                              .dialect = Dialect::kSlurm,
                              .umask = client::own_umask(),
                              .ulimit = propagated_ulimits(given),
                              .hold = given.has("hold")},
                     .size = std::move(*size)};
  JobSpec& spec = request.spec;
  MUSTER_TRY(apply_times(given, spec));
  const Result<std::string> here = os::working_directory();
  MUSTER_TRY(here);
  const Result<std::string> directory = os::absolute_path(given.text("chdir"));
  MUSTER_TRY(directory);
  spec.directory = *directory;
  Result<Container> container = container_in(given);
  MUSTER_TRY(container);
  spec.container = std::move(*container);

  Result<api::Site> site = tool.site(request.size.depends_on_nodes());
  MUSTER_TRY(site);
  request.site = std::move(*site);
  MUSTER_TRY(apply_destination(given, request.site, spec));
  Result<Layout> layout = lay_out(request.size, request.site, spec.node_set);
  MUSTER_TRY(layout);
  spec.groups = std::move(layout->groups);
  request.tasks = std::move(layout->tasks);
  MUSTER_TRY(apply_licences(given, spec));
  MUSTER_TRY(apply_placing(tool, given, request.site, spec));
  spec.notes = notes_for(given, request.size, request.tasks);
  request.variables = variables_for(given, request, *here);

  if (given.list("partition").size() > 1)
    tool.say(fmt::format("warning: a job waits in one partition, so this one is in {}",
                         given.list("partition").front()));
  if (request.size.least_nodes > std::ssize(request.tasks))
    tool.say(fmt::format("warning: can't run {0} processes on {1} nodes, setting nnodes to {0}",
                         request.tasks.size(), *request.size.least_nodes));
  return request;
}

Result<api::Job> submit(Tool& tool, const Given& given, JobSpec spec) {
  const Result<client::Client*> client = tool.client();
  MUSTER_TRY(client);
  const auto send = [&] {
    return given.has("test-only") ? tool.call("POST", "/v1/dry-run", client::body_of(spec))
                                  : (*client)->submit(spec);
  };
  Result<api::Job> job = send();
  if (!job && job.error().code == ErrorCode::kNeverFits && spec.within_for) {
    // --switches is only a wish.
    spec.within_for.reset();
    for (TaskGroup& group : spec.groups) group.placing.within.clear();
    job = send();
  }
  MUSTER_TRY(job);
  for (const std::string& warning : job->warnings) {
    if (!given.has("quiet")) tool.say("warning: " + warning);
  }
  if (given.has("test-only")) {
    const std::optional<Instant> start = job->start ? job->start : job->estimated_start;
    tool.say(fmt::format("Job {} to start at {} in partition {}", to_text(job->id),
                         start ? timestamp(*start) : "N/A",
                         job->node_set.empty() ? job->queue : job->node_set));
  }
  return job;
}

Result<api::Job> allocate(Tool& tool, const Given& given, JobSpec spec, const client::Shepherd& shepherd) {
  spec.runs_on = RunsOn::kNone;
  spec.interactive = true;
  spec.keep_if_unmet = false;
  Result<api::Job> job = submit(tool, given, std::move(spec));
  if (!job || given.has("test-only")) return job;
  shepherd.watch(job->id);
  const bool tells_of_wait = job->state == JobState::kPending && !given.has("quiet");
  if (tells_of_wait && tool.name() == "salloc") tool.say("Pending job allocation " + to_text(job->id));
  if (tells_of_wait) tool.say(fmt::format("job {} queued and waiting for resources", to_text(job->id)));
  job = client::await_job(**tool.client(), *job,
                          [](const api::Job& now) { return now.state == JobState::kRunning; });
  MUSTER_TRY(job);
  if (job->ended()) return fail(ErrorCode::kConflict, "Unable to allocate resources: " + job->message);
  if (tells_of_wait) tool.say(fmt::format("job {} has been allocated resources", to_text(job->id)));
  return job;
}

}  // namespace muster::slurm
