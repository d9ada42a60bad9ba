#include "slurm/scontrol.h"

#include <fmt/core.h>

#include <csignal>

#include "client/waiting.h"
#include "format/api_cluster.h"
#include "format/api_steps.h"
#include "model/text.h"
#include "os/files.h"
#include "slurm/job_filter.h"

namespace muster::slurm {
namespace {

using Words = std::span<const std::string>;

// Ids, or for hold and release also name=NAME.
Result<std::vector<StepName>> jobs_in(Tool& tool, Words words) {
  if (words.empty()) return fail(ErrorCode::kInvalid, "no job is named");
  const std::string key = words[0].substr(0, words[0].find('='));
  const std::string value = words[0].substr(words[0].find('=') + 1);
  if (!same_word(key, "name") && !same_word(key, "jobname"))
    return parse_job_list(value + "," + joined(words.subspan(1), ","));
  std::vector<StepName> jobs;
  MUSTER_TRY(tool.each_row({.users = {own_user_name()}, .names = {value}},
                           [&](const JobRow& row) { jobs.push_back({.job = row.ref()}); }));
  return jobs;
}

// One refusal does not keep the other jobs from their turn.
Result<int> post_to_each(Tool& tool, Words words, std::string_view action, const std::string& body = {}) {
  const Result<std::vector<StepName>> jobs = jobs_in(tool, words);
  MUSTER_TRY(jobs);
  int status = 0;
  for (const StepName& name : *jobs) {
    const Result<> done = post_to_job(tool, name.job, action, body);
    if (done) continue;
    tool.complain(done.error());
    status = 1;
  }
  return status;
}

Result<> write_script(Tool& tool, Words words) {
  if (words.size() < 2 || !same_word(words[0], "batch_script"))
    return fail(ErrorCode::kInvalid, "it can write only batch_script JOB [FILE]");
  const Result<api::Job> job = tool.call("GET", "/v1/jobs/" + net::url_encode(words[1]));
  MUSTER_TRY(job);
  if (!job->spec)
    return fail(ErrorCode::kForbidden, "only its owner or an administrator may read a job's script");
  const std::string& script = job->spec->groups.front().script;
  const std::string path = words.size() > 2 ? words[2] : fmt::format("slurm-{}.sh", to_text(job->id));
  if (path == "-") {
    tool.out() = script;
    return {};
  }
  MUSTER_TRY(os::replace_private_file(path, script));
  tool.out() = fmt::format("batch script for job {} written to {}\n", to_text(job->id), path);
  return {};
}

Result<> ping(Tool& tool) {
  const Result<api::Status> status = tool.call<api::Status>("GET", "/v1/status");
  tool.out() = fmt::format("Slurmctld(primary) at {} is {}\n", status ? status->address : "the server",
                           status ? "UP" : "DOWN");
  MUSTER_TRY(status);
  return {};
}

Result<> run_other(Tool& tool, const Given& given, const std::string& verb, Words rest) {
  if (abbreviates(verb, "show", 3)) return show(tool, rest, given);
  if (abbreviates(verb, "update", 1)) return update(tool, rest);
  if (abbreviates(verb, "create", 2)) return create(tool, rest);
  if (abbreviates(verb, "delete", 3)) return remove(tool, rest);
  if (abbreviates(verb, "write", 5)) return write_script(tool, rest);
  if (abbreviates(verb, "ping", 3)) return ping(tool);
  if (abbreviates(verb, "reconfigure", 3)) {
    MUSTER_TRY(tool.call<api::Reloaded>("POST", "/v1/config/reload"));
  } else if (abbreviates(verb, "version", 4)) {
    tool.out() = fmt::format("slurm {}\n", kVersion);
  } else {
    return fail(ErrorCode::kInvalid, "invalid keyword: " + in_quotes(verb),
                "there are show, update, hold, release, requeue, requeuehold, suspend, resume, create, "
                "delete, write, ping and reconfigure");
  }
  return {};
}

Result<api::Job> in_slurms_words(Result<api::Job> answer, const JobRef& job) {
  if (!answer && answer.error().code == ErrorCode::kNotFound)
    return fail(ErrorCode::kNotFound, "Invalid job id specified for job " + to_text(job));
  return answer;
}

}  // namespace

bool abbreviates(std::string_view word, std::string_view whole, std::size_t least) {
  return word.size() >= least && same_word(word, whole.substr(0, word.size()));
}

Result<api::Job> find_job(Tool& tool, const JobRef& job) {
  return in_slurms_words(tool.call("GET", client::Client::job_path(job)), job);
}

Result<> post_to_job(Tool& tool, const JobRef& job, std::string_view action, const std::string& body) {
  const std::string target = fmt::format("{}/{}", client::Client::job_path(job), action);
  MUSTER_TRY(in_slurms_words(tool.call("POST", target, body), job));
  return {};
}

Result<int> scontrol(Tool& tool) {
  const Result<std::optional<Given>> parsed = tool.parse(
      {.honoured = {{"details", 'd'}, {"oneliner", 'o'}},
       .ignored = {{"all", 'a'}, {"clusters=", 'M'}, {"hide"}, {"local"}, {"quiet", 'Q'}, {"verbose", 'v'}},
       .refused = {{"json?"}, {"uid=", 'u'}, {"yaml?"}}});
  MUSTER_TRY(parsed);
  if (!*parsed) return 0;
  const Given& given = **parsed;
  if (given.words.empty())
    return fail(ErrorCode::kInvalid, "it has no prompt of its own",
                "give the command as arguments: scontrol show job 12");
  const std::string& verb = given.words.front();
  const Words rest = std::span(given.words).subspan(1);
  if (abbreviates(verb, "hold", 4) || abbreviates(verb, "uhold", 5)) return post_to_each(tool, rest, "hold");
  if (abbreviates(verb, "release", 3)) return post_to_each(tool, rest, "release");
  if (abbreviates(verb, "suspend", 2)) return post_to_each(tool, rest, "suspend");
  if (abbreviates(verb, "resume", 3)) return post_to_each(tool, rest, "resume");
  if (abbreviates(verb, "requeuehold", 3)) {
    // A job that requeues itself is told to stop before we have the answer, and its caller wants our status.
    std::ignore = std::signal(SIGTERM, SIG_IGN);
    return post_to_each(tool, rest, "requeue", client::body_of(api::RequeueRequest{.hold = verb.size() > 7}));
  }
  MUSTER_TRY(run_other(tool, given, verb, rest));
  return 0;
}

}  // namespace muster::slurm
