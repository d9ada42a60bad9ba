// Looking at jobs, waiting for them and changing them.
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "cli/commands.h"
#include "cli/job_output.h"
#include "cli/job_text.h"
#include "cli/terminal.h"
#include "format/api_reach.h"
#include "format/units.h"
#include "os/clock.h"
#include "os/process.h"

namespace muster::cli {
namespace {

using client::Client;

void note_outage(const Error& why) { note(why.message + "; trying on"); }

// A peer that can't be asked is left out, with a word.
Result<std::vector<api::Job>> jobs_everywhere(Client& client, const api::JobQuery& query) {
  Result<std::vector<api::Job>> all = client.jobs(query);
  MUSTER_TRY(all);
  const Result<api::ClusterList> list = client.call<api::ClusterList>("GET", "/v1/clusters");
  MUSTER_TRY(list);
  for (const api::Cluster& peer : list->clusters | std::views::drop(1)) {
    Result<std::vector<api::Job>> theirs = client.turned_to(peer.name).jobs(query);
    if (!theirs) note(fmt::format("the jobs of {} are left out: {}", peer.name, theirs.error().message));
    if (theirs) std::ranges::move(*theirs, std::back_inserter(*all));
  }
  return all;
}

Result<std::vector<api::Job>> first_page(Client client, const api::JobQuery& query) {
  Result<api::JobPage> page = client.call<api::JobPage>("GET", "/v1/jobs" + client::query_of(query));
  MUSTER_TRY(page);
  for (api::Job& job : page->jobs) job.cluster = client.cluster();
  return std::move(page->jobs);
}

Result<int> list(Client& client, const Invocation& invocation) {
  api::JobQuery query;
  MUSTER_TRY(invocation.apply_to(query));
  const std::string cluster = invocation.text("cluster");
  const bool is_paged = invocation.has("limit");
  if (is_paged && cluster == kEveryCluster)
    return fail(ErrorCode::kInvalid, "--limit is for one cluster", "name one with --cluster");
  const auto jobs_of = [&](Client one) { return is_paged ? first_page(one, query) : one.jobs(query); };
  const Result<std::vector<api::Job>> jobs =
      cluster == kEveryCluster ? jobs_everywhere(client, query) : jobs_of(client.turned_to(cluster));
  MUSTER_TRY(jobs);
  if (invocation.has("json")) {
    print_json(*jobs);
  } else if (jobs->empty()) {
    const bool only_live = !query.all && !query.array && query.state.empty();
    note(only_live ? "found no job that waits or runs; --all adds those that have ended" : "found no job");
  } else {
    print(jobs_table(*jobs, os::now(), terminal_width()));
  }
  return 0;
}

Result<int> show(Client& client, const Invocation& invocation) {
  const Result<JobRef> ref = format::parse_job_ref(invocation.words[0]);
  MUSTER_TRY(ref);
  const Result<api::Job> job = client.job(*ref);
  MUSTER_TRY(job);
  invocation.has("json") ? print_json(*job) : print(job_details(*job, os::now()));
  return 0;
}

Result<std::vector<api::Job>> await_ends(Client& client, std::span<const JobRef> refs) {
  std::set<JobRef> awaited(refs.begin(), refs.end());
  Result<std::vector<api::Job>> ended;
  const auto on_job = [&](const api::Job& job) {
    if (!ended || !job.ended() || awaited.erase(job.ref) + awaited.erase({.id = job.id}) == 0) return;
    ended->push_back(job);
    if (awaited.empty()) client.loop().stop();
  };
  const auto on_failure = [&](const Error& why) {
    ended = std::unexpected(why);
    client.loop().stop();
  };
  const client::JobFeed feed(client, {awaited.begin(), awaited.end()},
                             {.on_job = on_job, .on_outage = note_outage, .on_failure = on_failure});
  client.loop().run();
  return ended;
}

Result<int> wait(Client& client, const Invocation& invocation) {
  constexpr std::size_t kAtOnce = 2000;  // Their ids travel in a URL.
  const Result<std::vector<JobRef>> refs = job_refs(invocation);
  MUSTER_TRY(refs);
  std::vector<api::Job> all;
  for (std::size_t at = 0; at < refs->size(); at += kAtOnce) {
    Result<std::vector<api::Job>> ended =
        await_ends(client, std::span(*refs).subspan(at, std::min(kAtOnce, refs->size() - at)));
    MUSTER_TRY(ended);
    std::ranges::move(*ended, std::back_inserter(all));
  }
  std::ranges::sort(all, {}, &api::Job::id);
  if (invocation.has("json")) print_json(all);
  int status = 0;
  for (const api::Job& job : all) {
    if (job.state == JobState::kCompleted) continue;
    note(fate_of(job));
    if (status == 0) status = exit_status_of(job);
  }
  return status;
}

Result<OutputOptions> output_options(const Invocation& invocation, const api::Job& job) {
  api::OutputQuery asked;
  MUSTER_TRY(invocation.apply_to(asked));
  if (job.array) {
    return fail(ErrorCode::kInvalid,
                fmt::format("job {} is an array, and only its elements have output", job.address()),
                fmt::format("name one, like {}_{}", job.address(), job.array->indices.index_at(0)));
  }
  if (job.reason && job.attempts.empty() && !asked.follow) {
    return fail(ErrorCode::kConflict,
                fmt::format("job {} has not started: {}", job.address(), job.reason->text),
                "add -f to wait for it");
  }
  return OutputOptions{.attempt = asked.attempt,
                       .rank = invocation.has("rank") ? std::optional(asked.rank) : std::nullopt,
                       .follow = asked.follow,
                       .with_stderr = job.spec && job.spec->has_own_stderr(),
                       .label = invocation.has("label") || terminal_width().has_value(),
                       .json = invocation.has("json")};
}

bool never_ran(const api::Job& job) {
  return job.ended() &&
         (job.attempts.empty() || std::ranges::any_of(job.attempts.back().tasks, [](const api::Task& task) {
            return task.ending == Ending::kNotStarted || task.ending == Ending::kUnprepared;
          }));
}

Result<int> logs(Client& client, const Invocation& invocation) {
  const Result<JobRef> ref = format::parse_job_ref(invocation.words[0]);
  MUSTER_TRY(ref);
  const Result<api::Job> job = client.job(*ref);
  MUSTER_TRY(job);
  const Result<OutputOptions> options = output_options(invocation, *job);
  MUSTER_TRY(options);
  os::raise_open_file_limit();

  Result<> result;
  const auto finish = [&](const Result<>& how) {
    result = how;
    client.loop().stop();
  };
  JobOutput output(client, *options, finish);
  output.update(*job);
  std::optional<client::JobFeed> feed;
  if (options->follow) {
    feed.emplace(
        client, std::vector{*ref},
        client::JobFeed::Hooks{.on_job = [&](const api::Job& latest) { output.update(latest); },
                               .on_outage = note_outage,
                               .on_failure = [&](const Error& why) { finish(std::unexpected(why)); }});
  }
  client.loop().run();
  if (const api::Job last = output.job().value_or(*job); never_ran(last)) note(fate_of(last));
  MUSTER_TRY(result);
  return 0;
}

Result<int> cancel(Client& client, const Invocation& invocation) {
  api::CancelRequest how;
  MUSTER_TRY(invocation.apply_to(how));
  api::JobQuery filter;
  MUSTER_TRY(invocation.apply_to(filter));
  const bool filtered = !filter.user.empty() || !filter.name.empty();
  if (filtered != invocation.words.empty())
    return fail(ErrorCode::kInvalid, "name the jobs either by id, or with --user or --name");

  Invocation by_id = invocation;
  if (filtered) {
    const Result<api::Status> caller = client.call<api::Status>("GET", "/v1/status");
    MUSTER_TRY(caller);
    if (filter.user.empty()) filter.user = caller->user;
    const Result<std::vector<api::Job>> jobs = client.jobs(filter);
    MUSTER_TRY(jobs);
    // The last first, so that none gets to start in the room that an earlier one leaves.
    for (const api::Job& job : *jobs | std::views::reverse) {
      if (!job.ref.index) by_id.words.push_back(to_text(job.id));
    }
    if (by_id.words.empty()) note("found no job that waits or runs");
  }
  return change_each(client, by_id, "cancel", client::body_of(how));
}

Result<int> hold(Client& client, const Invocation& invocation) {
  return change_each(client, invocation, "hold");
}
Result<int> release(Client& client, const Invocation& invocation) {
  return change_each(client, invocation, "release");
}

}  // namespace

// One refusal does not keep the other jobs from their turn.
Result<int> change_each(Client& client, const Invocation& invocation, std::string_view action,
                        const std::string& body) {
  const Result<std::vector<JobRef>> refs = job_refs(invocation);
  MUSTER_TRY(refs);
  std::vector<api::Job> changed;
  for (const JobRef& ref : *refs) {
    Result<api::Job> job =
        client.call<api::Job>("POST", fmt::format("{}/{}", Client::job_path(ref), action), body);
    if (!job && job.error().code == ErrorCode::kUnavailable) return std::unexpected(job.error());
    if (!job) {
      report(job.error());
      continue;
    }
    job->cluster = client.cluster();
    if (action == "cancel" && job->ended() && job->state != JobState::kCancelled)
      note("too late: " + fate_of(*job));
    changed.push_back(std::move(*job));
  }
  if (invocation.has("json")) print_json(changed);
  return changed.size() == refs->size() ? 0 : 1;
}

Result<std::vector<JobRef>> job_refs(const Invocation& invocation) {
  std::vector<JobRef> refs;
  for (const std::string& word : invocation.words) {
    for (const std::string_view part : format::split(word, ',')) {
      const Result<JobRef> ref = format::parse_job_ref(part);
      MUSTER_TRY(ref);
      refs.push_back(*ref);
    }
  }
  return refs;
}

std::vector<Command> job_commands() {
  using format::Tag;
  return {
      {.name = "jobs",
       .section = "Jobs",
       .summary = "List jobs, with where each runs or why it waits",
       .flags = flags_for(record_of(Tag<api::JobQuery>{}),
                          {{.name = "all", .letter = 'a'},
                           {.name = "state", .value = "STATE,..."},
                           {.name = "user", .value = "USER", .letter = 'u'},
                           {.name = "queue", .value = "QUEUE", .letter = 'q'},
                           {.name = "name", .value = "NAME"},
                           {.name = "array", .value = "JOB"}},
                          {{.name = "limit", .value = "N", .help = "Only the first so many, up to 5000"},
                           {.name = "cluster",
                            .value = "NAME",
                            .help = "A peer's jobs instead, or with `all` every cluster's"},
                           kJsonFlag,
                           kServerFlag}),
       .details = "The states are pending, running, completed, failed, timeout and cancelled. TIME is how "
                  "long a job "
                  "has waited or run.",
       .examples = {"muster jobs", "muster jobs --user \"$USER\" --state failed,timeout",
                    "muster jobs --all --json"},
       .run = with_client<list>},
      {.name = "show",
       .section = "Jobs",
       .summary = "Show all about one job",
       .words = Words::kOne,
       .usage = "JOB",
       .flags = {kJsonFlag, kServerFlag},
       .examples = {"muster show 12", "muster show 40_3 --json"},
       .run = across_clusters<show>},
      {.name = "logs",
       .section = "Jobs",
       .summary = "Print a job's output",
       .words = Words::kOne,
       .usage = "JOB",
       .flags = flags_for(
           record_of(Tag<api::OutputQuery>{}),
           {{.name = "follow", .help = "Go on until the job has ended, through its retries", .letter = 'f'},
            {.name = "rank", .value = "N", .help = "Only this rank; default: all"},
            {.name = "attempt", .value = "N"}},
           {kLabelFlag, kJsonFlag, kServerFlag}),
       .examples = {"muster logs -f 12", "muster logs 12 --rank 3 --attempt 1"},
       .run = across_clusters<logs>},
      {.name = "wait",
       .section = "Jobs",
       .summary = "Wait until jobs have ended",
       .words = Words::kOneOrMore,
       .usage = "JOB...",
       .flags = {kJsonFlag, kServerFlag},
       .details = "Exits with 0 if all completed, and otherwise with the status of the first that did not.",
       .examples = {"muster wait 12 13 && echo done"},
       .run = across_clusters<wait>},
      {.name = "cancel",
       .section = "Jobs",
       .summary = "Cancel jobs",
       .words = Words::kAny,
       .usage = "JOB...",
       .flags = flags_for(
           record_of(Tag<api::CancelRequest>{}),
           {{.name = "signal", .value = "SIGNAL"}, {.name = "grace", .value = "DURATION"}},
           {{.name = "user", .value = "USER", .help = "All this user's jobs", .letter = 'u'},
            {.name = "name", .value = "NAME", .help = "All jobs of this name: yours, unless --user is given"},
            kClusterFlag,
            kJsonFlag,
            kServerFlag}),
       .details =
           "A job that runs gets its stop signal, and is killed after its grace. Cancelling an array cancels "
           "all its elements.",
       .examples = {"muster cancel 12 13", "muster cancel --grace 0s 40_3"},
       .run = across_clusters<cancel>},
      {.name = "hold",
       .section = "Jobs",
       .summary = "Keep waiting jobs from starting",
       .words = Words::kOneOrMore,
       .usage = "JOB...",
       .flags = {kJsonFlag, kServerFlag},
       .examples = {"muster hold 12"},
       .run = across_clusters<hold>},
      {.name = "release",
       .section = "Jobs",
       .summary = "Let held jobs start, in their old place in line",
       .words = Words::kOneOrMore,
       .usage = "JOB...",
       .flags = {kJsonFlag, kServerFlag},
       .examples = {"muster release 12"},
       .run = across_clusters<release>},
  };
}

}  // namespace muster::cli
