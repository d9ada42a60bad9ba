#include <fmt/core.h>

#include <algorithm>

#include "client/waiting.h"
#include "format/ranges.h"
#include "format/units.h"
#include "model/limits.h"
#include "model/text.h"
#include "os/files.h"
#include "slurm/directives.h"
#include "slurm/exporting.h"
#include "slurm/job_options.h"
#include "slurm/job_request.h"
#include "slurm/patterns.h"

namespace muster::slurm {
namespace {

struct Script {
  std::string text;
  std::string name;  // For a job without one.
  std::string path;
};

Result<Script> script_of(const Given& given) {
  if (given.has("wrap")) {
    if (!given.words.empty())
      return fail(ErrorCode::kInvalid, "Script arguments not permitted with --wrap option");
    return Script{.text = fmt::format("#!/bin/sh\n{}\n", given.text("wrap")), .name = "wrap"};
  }
  const std::string path = given.words.empty() ? "" : given.words.front();
  const Result<std::string> saved = os::read_file(path.empty() ? "/dev/stdin" : path, limits::kScriptBytes);
  MUSTER_TRY(saved);
  Script script{.text = format::plain_text(*saved),
                .name = path.empty() ? "sbatch" : path.substr(path.rfind('/') + 1)};
  if (!path.empty()) script.path = os::absolute_path(path).value_or(path);
  if (format::trimmed(script.text).empty()) return fail(ErrorCode::kInvalid, "Batch script is empty");
  if (!script.text.starts_with("#!")) {
    return fail(ErrorCode::kInvalid, "This does not look like a batch script",
                "its first line must name an interpreter, such as #!/bin/bash");
  }
  return script;
}

Result<> apply_files(const Given& given, const std::string& user, JobSpec& spec) {
  const auto path_of = [&](const std::string& pattern) {
    return as_output_path(same_word(pattern, "none") ? "/dev/null" : pattern, user, spec.array.has_value());
  };
  const char* usual = spec.array ? "slurm-%A_%a.out" : "slurm-%j.out";
  spec.output = path_of(given.text("output").empty() ? usual : given.text("output"));
  spec.error = path_of(given.text("error"));
  if (spec.error == spec.output) spec.error.clear();
  spec.input = path_of(given.text("input"));
  const Result<bool> truncates = truncates_output(given);
  MUSTER_TRY(truncates);
  spec.truncate_output = *truncates;
  return {};
}

Environment array_variables(const ArraySpec& array) {
  return {
      {"SLURM_ARRAY_TASK_COUNT", std::to_string(array.size())},
      {"SLURM_ARRAY_TASK_MIN", std::to_string(std::ranges::min(array.ranges, {}, &IndexRange::first).first)},
      {"SLURM_ARRAY_TASK_MAX", std::to_string(std::ranges::max(array.ranges, {}, &IndexRange::last).last)},
      {"SLURM_ARRAY_TASK_STEP", std::to_string(array.ranges.size() == 1 ? array.ranges[0].step : 1)}};
}

Result<JobSpec> batch_job(Tool& tool, const Given& given, Script script) {
  Result<JobRequest> request = job_request(tool, given);
  MUSTER_TRY(request);
  JobSpec& spec = request->spec;
  spec.runs_on = RunsOn::kFirst;
  spec.run_once = given.has("no-requeue");
  if (spec.name.empty()) spec.name = script.name;
  if (!script.path.empty()) spec.notes["command"] = script.path;
  spec.groups.front().script = std::move(script.text);
  if (!given.words.empty()) spec.groups.front().arguments.assign(given.words.begin() + 1, given.words.end());
  bool drops_if_unmet = false;
  MUSTER_TRY(given.read("kill-on-invalid-dep", drops_if_unmet, format::parse_bool));
  spec.keep_if_unmet &= !drops_if_unmet;
  MUSTER_TRY(given.read("array", spec.array, format::parse_array));
  MUSTER_TRY(apply_files(given, request->site.user, spec));

  Result<Environment> exported = exported_environment(given, Bound::kForANewJob);
  MUSTER_TRY(exported);
  if (spec.array) request->variables.merge(array_variables(*spec.array));
  request->variables["ENVIRONMENT"] = "BATCH";
  request->variables.merge(*exported);
  spec.env = SharedEnvironment(std::move(request->variables));
  return std::move(spec);
}

// The highest exit code of the job or its elements, and 1 for one that ended in another way.
Result<int> await_status(Tool& tool, const api::Job& job) {
  MUSTER_TRY(client::await_job(**tool.client(), job, [](const api::Job&) { return false; }));
  std::int64_t status = 0;
  MUSTER_TRY(tool.each_row({.jobs = {job.ref}}, [&](const api::JobRow& row) {
    status = std::max({status, row.exit_code, std::int64_t{row.is(JobState::kCompleted) ? 0 : 1}});
  }));
  return static_cast<int>(status);
}

}  // namespace

Result<int> sbatch(Tool& tool) {
  const OptionTable table = sbatch_options();
  Result<std::optional<Given>> parsed = tool.parse(table, Operands::kEndOptions);
  MUSTER_TRY(parsed);
  if (!*parsed) return 0;
  Given& given = **parsed;
  Result<Script> script = script_of(given);
  MUSTER_TRY(script);
  Result<Directives> directives = read_directives(script->text, script->name);
  if (!directives) return tool.misused(directives.error());
  for (const std::string& warning : directives->warnings) tool.say("warning: " + warning);
  add_defaults(given, options_in_environment(table, "SBATCH_"));
  const bool has_own_directives = !directives->options.empty();
  add_defaults(given, std::move(directives->options));
  if (directives->foreign && !given.has("ignore-pbs")) {
    // One that is written for several schedulers says the same to each.
    if (!has_own_directives) return tool.misused(*directives->foreign);
    tool.say("warning: " + directives->foreign->message);
  }
  MUSTER_TRY(check_values(tool, given));

  Result<JobSpec> spec = batch_job(tool, given, std::move(*script));
  const Result<api::Job> job = spec ? submit(tool, given, std::move(*spec)) : std::unexpected(spec.error());
  if (!job)
    return fail(job.error().code, "Batch job submission failed: " + job.error().message, job.error().hint);
  if (given.has("test-only")) return 0;
  const std::string cluster = given.has("clusters") ? tool.site().value_or(api::Site{}).slurm.cluster : "";
  if (given.has("parsable")) {
    tool.out() = fmt::format("{}{}{}\n", to_text(job->id), cluster.empty() ? "" : ";", cluster);
  } else if (!given.has("quiet")) {
    tool.out() = fmt::format("Submitted batch job {}{}{}\n", to_text(job->id),
                             cluster.empty() ? "" : " on cluster ", cluster);
  }
  tool.flush();
  return given.has("wait") ? await_status(tool, *job) : 0;
}

}  // namespace muster::slurm
