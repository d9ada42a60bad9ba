#include <algorithm>
#include <array>

#include "format/units.h"
#include "os/clock.h"
#include "slurm/job_notes.h"
#include "slurm/job_options.h"
#include "slurm/job_placing.h"
#include "slurm/partitions.h"
#include "slurm/patterns.h"
#include "slurm/scontrol.h"
#include "slurm/values.h"

namespace muster::slurm {
namespace {

// Each stands for an option of sbatch.
constexpr auto kSizeSettings =
    std::to_array<std::pair<std::string_view, std::string_view>>({{"numnodes", "nodes"},
                                                                  {"numtasks", "ntasks"},
                                                                  {"taskspernode", "ntasks-per-node"},
                                                                  {"cpuspertask", "cpus-per-task"},
                                                                  {"mincpusnode", "mincpus"},
                                                                  {"minmemorynode", "mem"},
                                                                  {"minmemorycpu", "mem-per-cpu"},
                                                                  {"gres", "gres"},
                                                                  {"trespernode", "gres"},
                                                                  {"tresperjob", "gpus"},
                                                                  {"reqnodelist", "nodelist"},
                                                                  {"nodelist", "nodelist"}});

Result<> change_time(std::string_view text, const api::Job& job, JobChange& change) {
  const bool is_relative = (text.starts_with('+') || text.starts_with('-')) && text != "-1";
  const Result<std::optional<Duration>> limit = parse_time_limit(text.substr(is_relative ? 1 : 0));
  MUSTER_TRY(limit);
  change.time = *limit;
  if (!is_relative) {
    if (!*limit) change.no_time_limit = true;
    return {};
  }
  if (!job.time) return fail(ErrorCode::kConflict, "the job has no time limit to add to or take from");
  change.time =
      std::max<Duration>(*job.time + (limit->value_or(0s) * (text.starts_with('+') ? 1 : -1)), 1min);
  return {};
}

Result<> change_destination(const Given& settings, const api::Site& site, JobChange& change) {
  if (settings.has("partition")) MUSTER_TRY(apply_partition(site, settings.text("partition"), change));
  if (settings.has("account")) apply_account(site, settings.text("account"), change);
  Notes& notes = *change.notes;
  for (const char* key : {"qos", "nice", "wckey"}) {
    if (settings.has(key)) notes[key] = settings.text(key);
  }
  if (settings.has("qos") || settings.has("nice")) {
    const Result<int> priority = priority_for(options_in(notes), site);
    MUSTER_TRY(priority);
    change.priority = *priority;
  }
  return settings.read_count("priority", change.priority, 0);
}

Result<> change_start(const Given& settings, JobChange& change) {
  for (const char* key : {"starttime", "eligibletime"})
    MUSTER_TRY(settings.read(key, change.begin,
                             [](std::string_view text) { return parse_moment(text, os::now()); }));
  MUSTER_TRY(settings.read("arraytaskthrottle", change.most_running,
                           [](std::string_view text) { return format::parse_integer(text, 0, INT32_MAX); }));
  if (settings.has("requeue")) change.run_once = settings.text("requeue") == "0";
  std::optional<Dependencies> dependencies;
  MUSTER_TRY(settings.read("dependency", dependencies, parse_dependencies));
  if (!dependencies) return {};
  change.depends = dependencies->all;
  change.depends_on_any = dependencies->any_will_do;
  return {};
}

Result<Given> size_options(const Given& settings, const api::Job& job) {
  Given options;
  for (const auto& [setting, option] : kSizeSettings) {
    const std::string& text = settings.text(setting);
    if (settings.has(setting))
      options.set(option,
                  option == "gpus" ? text.substr(text.contains("gpu:") ? text.find("gpu:") + 4 : 0) : text);
  }
  std::optional<int> cpus;
  MUSTER_TRY(settings.read_count("numcpus", cpus));
  std::optional<int> nodes = job.spec ? job.spec->groups.front().nodes.value_or(1) : job.nodes;
  if (cpus) MUSTER_TRY(settings.read_count("numnodes", nodes));
  if (cpus && !options.has("mincpus")) options.set("mincpus", std::to_string(((*cpus - 1) / *nodes) + 1));
  return options;
}

// The job is laid out anew, as if it had been submitted with these options too.
Result<> change_size(Tool& tool, Given options, const api::Site& site, const api::Job& job,
                     JobChange& change) {
  if (!job.spec)
    return fail(ErrorCode::kForbidden, "Access/permission denied for job " + to_text(job.ref),
                "a manager can change its size with `muster update`");
  if (job.spec->dialect != Dialect::kSlurm || job.spec->runs_on == RunsOn::kNone)
    return fail(ErrorCode::kInvalid, "it changes the size only of jobs from sbatch", "use `muster update`");
  const bool names_nodes = options.has("nodelist");
  add_defaults(options, options_in(*change.notes));
  const Result<Size> size = read_size(options);
  MUSTER_TRY(size);
  Result<Layout> layout = lay_out(*size, site, change.node_set.value_or(job.node_set));
  MUSTER_TRY(layout);
  JobSpec anew{.groups = std::move(layout->groups)};
  MUSTER_TRY(apply_placing(tool, options, site, anew));
  const TaskGroup& group = anew.groups.front();
  const auto is_kept = [&](const auto& resource) {
    return std::ranges::count(job.spec->groups.front().resources, resource) > 0;
  };
  if (anew.groups.size() > 1 || !std::ranges::all_of(group.resources, is_kept))
    return fail(ErrorCode::kInvalid,
                "muster can't honour a change to nodes that differ, or to a GRES other than gpu",
                "submit the job anew");
  change.nodes = group.nodes;
  change.gpus = group.gpus;
  change.gpu_type = group.gpu_type;
  change.cpus = group.cpus;
  change.memory = group.memory;
  if (names_nodes) change.on_nodes = group.placing.on_nodes;
  Notes notes = notes_for(options, *size, layout->tasks);
  if (const auto command = change.notes->find("command"); command != change.notes->end())
    notes.insert(*command);
  change.notes = std::move(notes);
  return {};
}

Result<JobChange> change_for(Tool& tool, const Given& settings, const api::Site& site, const api::Job& job) {
  JobChange change{.notes = job.notes};
  for (const auto& [key, into] :
       {std::pair("jobname", &change.name), {"name", &change.name}, {"comment", &change.comment}}) {
    if (settings.has(key)) *into = settings.text(key);
  }
  for (const auto& [key, into] : {std::pair("stdout", &change.output), {"stderr", &change.error}}) {
    if (settings.has(key)) *into = as_output_path(settings.text(key), job.user, job.array || job.ref.index);
  }
  if (settings.has("timelimit")) MUSTER_TRY(change_time(settings.text("timelimit"), job, change));
  MUSTER_TRY(change_start(settings, change));
  MUSTER_TRY(change_destination(settings, site, change));
  MUSTER_TRY(settings.read("excnodelist", change.exclude_nodes,
                           [](const std::string& text) { return parse_hosts(text, false); }));
  if (change.exclude_nodes) note_hosts(*change.notes, "exclude", *change.exclude_nodes);
  Result<Given> options = size_options(settings, job);
  MUSTER_TRY(options);
  if (!options->empty()) MUSTER_TRY(change_size(tool, std::move(*options), site, job, change));
  // Notes are for display, and are not a manager's to change.
  if (!job.spec || change.notes == job.notes) change.notes.reset();
  return change;
}

}  // namespace

Result<> update_job(Tool& tool, std::span<const std::string> words) {
  std::vector<std::string_view> known{
      "jobid",     "jobname",      "name",       "comment",  "timelimit",
      "starttime", "eligibletime", "partition",  "account",  "qos",
      "priority",  "nice",         "dependency", "requeue",  "arraytaskthrottle",
      "stdout",    "stderr",       "wckey",      "mailtype", "mailuser",
      "numcpus",   "excnodelist"};
  for (const auto& [setting, option] : kSizeSettings) known.push_back(setting);
  const Result<Given> settings = settings_in(words, std::move(known));
  MUSTER_TRY(settings);
  const Result<std::vector<StepName>> named = parse_job_list(settings->text("jobid"));
  MUSTER_TRY(named);
  const Result<api::Site> site = tool.site(/*with_sizes=*/true);
  MUSTER_TRY(site);
  for (const StepName& name : *named) {
    const Result<api::Job> job = find_job(tool, name.job);
    MUSTER_TRY(job);
    const Result<JobChange> change = change_for(tool, *settings, *site, *job);
    MUSTER_TRY(change);
    MUSTER_TRY(post_to_job(tool, name.job, "update", client::body_of(*change)));
  }
  return {};
}

}  // namespace muster::slurm
