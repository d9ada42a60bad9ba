#include <algorithm>

#include "format/records.h"
#include "format/units.h"

namespace muster::format {
namespace {

void tidy(TaskGroup& group) {
  for (std::string& model : group.gpu_type) model = lower_case(model);
  for (std::string& model : group.placing.prefer_gpu_type) model = lower_case(model);
  group.mig = lower_case(group.mig);
}

Record placing_record() {
  using T = Placing;
  return {"Placing",
          {field<&T::prefer_gpu_type>("prefer_gpu_type", "Models to take if they have room, the best first"),
           field<&T::mix_gpu_types>("mix_gpu_types", "The gang's nodes may have different models"),
           field<&T::min_gpu_memory>("min_gpu_memory", "Only GPUs with at least this much memory"),
           field<&T::require>("require", "Only nodes with these labels"),
           field<&T::prefer>("prefer", "Nodes with these labels, if they have room"),
           field<&T::tolerate>("tolerate", "Nodes with these taints will do"),
           field<&T::on_nodes>("on_nodes", "Only nodes out of these"),
           field<&T::exclude_nodes>("exclude_nodes", "None of these nodes"),
           field<&T::exclusive>("exclusive", "Have all of each node, and be charged for it"),
           field<&T::within>("within", "All nodes in one domain of this level, such as a rack"),
           field<&T::segment>("segment", "With within: only each run of this many ranks"),
           field<&T::spread>("spread", "No two tasks in one domain of this level")}};
}

void* only_group(void* spec) {
  std::vector<TaskGroup>& groups = static_cast<JobSpec*>(spec)->groups;
  return groups.empty() ? &groups.emplace_back() : groups.data();
}

void check_spec(Reader& reader, const Value& value, void* record) {
  auto& spec = *static_cast<JobSpec*>(record);
  std::ranges::for_each(spec.groups, tidy);
  // These name the streams that the job would have had anyway.
  spec.split_stderr |= spec.error == "/dev/stderr";
  for (std::string* path : {&spec.output, &spec.error}) {
    if (*path == "/dev/stdout" || *path == "/dev/stderr") path->clear();
  }
  if (spec.runs_on == RunsOn::kNone && spec.groups.empty()) spec.groups.emplace_back();
  const Value* groups = value.find("groups");
  if (spec.groups.size() <= 1 && (groups == nullptr || groups->kind == Value::Kind::kNull)) return;
  for (const Field& shorthand : record_of(Tag<JobSpec>{}).fields) {
    const Value* given = shorthand.input_only ? value.find(shorthand.name) : nullptr;
    if (given == nullptr) continue;
    const Reader::InField scope(reader, shorthand.name);
    reader.problem(*given, {.message = "the job has `groups`, so this belongs in each of them"});
  }
}

}  // namespace

const Record& record_of(Tag<TaskGroup>) {
  using T = TaskGroup;
  static const Record kRecord =
      Record{
          "TaskGroup",
          {field<&T::name>("name", "Given to the group's tasks as MUSTER_GROUP"),
           field<&T::command>("command", "A program and its arguments, or one line for bash"),
           field<&T::script>("script",
                             "A script's text, instead of a command; bash runs one without a #! line"),
           field<&T::arguments>("arguments", "For the script"),
           field<&T::gpus>("gpus", "GPUs in total, split evenly over the nodes; or a fraction of one"),
           field<&T::gpu_memory>("gpu_memory", "Instead of gpus: a share of one GPU, by size"),
           field<&T::mig>("mig", "Instead of gpus: one MIG instance, such as 3g.40gb"),
           field<&T::gpu_type>("gpu_type", "Acceptable GPU models"),
           field<&T::nodes>("nodes", "Nodes, with one task on each; default: the fewest that hold the GPUs"),
           field<&T::min_nodes>("min_nodes",
                                "Makes it elastic: it runs on so few nodes, or any number up to `nodes`"),
           field<&T::cpus>("cpus", "CPUs on each node; default: the share that goes with its GPUs, or 1"),
           field<&T::memory>("memory",
                             "Memory on each node; default: the share that goes with its GPUs or CPUs"),
           field<&T::resources>("resources",
                                "Named resources: for each node if nodes have them, else for the whole"),
           field<&T::ends_job>("ends_job",
                               "When the group's end stops the others: on_failure, always or never")}}
          .including(placing_record(), MemberOf<&T::placing>::step)
          .keeping(field<&T::pod_rules>("pod_rules"));
  return kRecord;
}

const Record& record_of(Tag<JobChange>) {
  using T = JobChange;
  const auto tidy_models = [](Reader&, const Value&, void* record) {
    auto& models = static_cast<JobChange*>(record)->gpu_type;
    if (models) std::ranges::transform(*models, models->begin(), lower_case);
  };
  static const Record kRecord{.name = "JobChange",
                              .fields = {field<&T::name>("name"),
                                         field<&T::queue>("queue"),
                                         field<&T::node_set>("node_set"),
                                         field<&T::priority>("priority"),
                                         field<&T::gpus>("gpus"),
                                         field<&T::gpu_type>("gpu_type"),
                                         field<&T::nodes>("nodes"),
                                         field<&T::cpus>("cpus"),
                                         field<&T::memory>("memory"),
                                         field<&T::within>("within"),
                                         field<&T::mix_gpu_types>("mix_gpu_types"),
                                         field<&T::time>("time"),
                                         field<&T::checkpoint>("checkpoint"),
                                         field<&T::preemptible>("preemptible"),
                                         field<&T::project>("project"),
                                         field<&T::comment>("comment"),
                                         field<&T::no_time_limit>("no_time_limit"),
                                         field<&T::begin>("begin"),
                                         field<&T::depends>("depends"),
                                         field<&T::depends_on_any>("depends_on_any"),
                                         field<&T::run_once>("run_once"),
                                         field<&T::most_running>("most_running"),
                                         field<&T::on_nodes>("on_nodes"),
                                         field<&T::exclude_nodes>("exclude_nodes"),
                                         field<&T::output>("output"),
                                         field<&T::error>("error"),
                                         field<&T::notes>("notes"),
                                         field<&T::deadline>("deadline"),
                                         field<&T::optimize>("optimize"),
                                         field<&T::spot>("spot")},
                              .check = tidy_models,
                              .is_sparse = true};
  return kRecord;
}

const Record& record_of(Tag<PartOf>) {
  using T = PartOf;
  static const Record kRecord{
      "PartOf",
      {field<&T::pipeline>("pipeline"), field<&T::service>("service"), field<&T::revision>("revision")}};
  return kRecord;
}

const Record& record_of(Tag<Staging>) {
  using T = Staging;
  static const Record kRecord{
      "Staging",
      {field<&T::inputs>("inputs", "Fetched before it starts: data=s3://bucket/path gives MUSTER_INPUT_DATA"),
       field<&T::outputs>("outputs", "Where MUSTER_OUTPUT_NAME is copied to once it has succeeded"),
       field<&T::code>("code", "A folder that is shipped, and in which it runs; in the API, its digest")}};
  return kRecord;
}

const Record& record_of(Tag<StagingRules>) {
  using T = StagingRules;
  static const Record kRecord{
      "StagingRules",
      {field<&T::cache>("cache"), field<&T::cache_size>("cache_size"), field<&T::fetch_time>("fetch_time")}};
  return kRecord;
}

const Record& record_of(Tag<Advice>) {
  static const Record kRecord{
      "Advice", {field<&Advice::change>("change"), field<&Advice::start>("start", "With that change")}};
  return kRecord;
}

const Record& record_of(Tag<JobSpec>) {
  using T = JobSpec;
  static const Record kRecord =
      Record{
          "JobSpec",
          {field<&T::name>("name", "A name for listings; default: the program's"),
           field<&T::queue>("queue", "The queue to wait in; default: yours, else the first"),
           field<&T::priority>("priority", "Higher goes first within its queue; default: 0"),
           field<&T::node_set>("node_set", "Run only on this set of nodes"),
           field<&T::groups>("groups", "Several kinds of task that start and end together"),
           field<&T::runs_on>("runs_on",
                              "Which nodes run the program: all, first or none. The others wait for steps"),
           field<&T::share_nodes>("share_nodes", "Tasks of different groups may be on one node"),
           field<&T::within_for>("within_for", "Do without `within` after waiting this long"),
           field<&T::node_step>("node_step",
                                "An elastic job changes by multiples of so many nodes; default: 1"),
           field<&T::resize_cooldown>("resize_cooldown",
                                      "It grows only after running for so long; default: 5m"),
           field<&T::ports>("ports",
                            "How many free ports it needs on its first node; MUSTER_PORT is the first"),
           field<&T::project>("project", "What its use is put down to"),
           field<&T::comment>("comment", "Any text; everyone can read it"),
           field<&T::notes>("notes", "Named texts for programs; everyone can read them"),
           field<&T::near>("near", "Run only where this job runs"),
           field<&T::apart_from>("apart_from", "Never run where this job runs"),
           field<&T::affinity_level>("affinity_level",
                                     "The level for near and apart_from; default: the node"),
           field<&T::time>("time", "Time limit for each attempt; default: the queue's, else none"),
           field<&T::warn_signal>("warn_signal", "A signal that tells it that its time limit is near"),
           field<&T::warn_before>("warn_before", "How long before the limit; default: 1m"),
           field<&T::warn_target>("warn_target", "Who gets that signal: all, program or steps"),
           field<&T::begin>("begin", "Start no sooner than this"),
           field<&T::max_wait>("max_wait", "Cancel it if it has not started by then; 0s is now or never"),
           field<&T::deadline>("deadline", "It should end within this long of its submission; needs time"),
           field<&T::optimize>("optimize",
                               "carbon or cost: defer it for that, as far as its deadline allows"),
           field<&T::spot>("spot", "It may run on machines that their cloud can take back"),
           field<&T::checkpoint>("checkpoint", "It saves its work this often, and when it is told to stop"),
           field<&T::checkpoint_signal>("checkpoint_signal", "Tells it to save, ahead of any planned stop"),
           field<&T::checkpoint_dir>("checkpoint_dir",
                                     "Its MUSTER_CHECKPOINT_DIR; default with checkpoint: one of its own"),
           field<&T::max_silence>("max_silence", "It has stalled if no rank writes output for this long"),
           field<&T::max_idle>("max_idle", "It has stalled if all its GPUs are idle for this long"),
           field<&T::on_stall>("on_stall",
                               "warn, restart or stop; default: restart if it checkpoints, else stop"),
           field<&T::preemptible>("preemptible", "If false, it is never evicted, and may not borrow"),
           field<&T::interactive>("interactive",
                                  "Someone waits for it: it is evicted last, and never run again"),
           field<&T::run_once>("run_once",
                               "End it if it is evicted or loses a node, instead of running it again"),
           field<&T::stop_signal>("stop_signal", "The signal that tells the job to stop; default: TERM"),
           field<&T::grace>("grace", "From the stop signal to the kill; default: the queue's, else 30s"),
           field<&T::retries>("retries", "Further attempts after the job's own failure; default: 0"),
           field<&T::retry_delay>("retry_delay",
                                  "Wait before the first retry, doubled each time; default: 10s"),
           field<&T::after>("after", "Jobs that must complete first; if one can't, this job is cancelled"),
           field<&T::depends>("depends",
                              "More to wait for: completed:12, failed:12, ended:12, started:12+5m, "
                              "same_index:12, namesakes"),
           field<&T::depends_on_any>("depends_on_any", "One of its dependencies is enough"),
           field<&T::keep_if_unmet>("keep_if_unmet", "If its dependencies can't be met, it stays pending"),
           field<&T::array>("array", "Run once for each index: 0-99, 1,3,5, or 0-99%10 for ten at a time"),
           field<&T::hold>("hold", "Wait until released"),
           field<&T::directory>("directory", "Where it runs; default: where it was submitted"),
           field<&T::env>("env", "Environment variables"),
           field<&T::secrets>("secrets", "Variables that get secrets: HF_TOKEN=hf for the secret named hf"),
           field<&T::secret_files>("secret_files", "Secrets that it gets as files in MUSTER_SECRETS_DIR"),
           field<&T::dialect>("dialect", "Whose variables it gets besides: torchrun or slurm"),
           field<&T::umask>("umask", "Default: the submitter's"),
           field<&T::ulimit>("ulimit", "Such as stack=unlimited,core=0; default: the submitter's"),
           field<&T::output>(
               "output",
               "Append output to this file, such as logs/{id}.{rank}.log; default: kept by the node"),
           field<&T::error>("error", "Append standard error to this file; default: with the output"),
           field<&T::input>("input", "Standard input comes from this file"),
           field<&T::truncate_output>("truncate_output", "Each attempt empties the output files first"),
           field<&T::split_stderr>("split_stderr", "Keep standard error apart from standard output")},
          check_spec}
          .including(record_of(Tag<Container>{}), MemberOf<&T::container>::step)
          .including(record_of(Tag<TaskGroup>{}), only_group, /*input_only=*/true)
          .including(record_of(Tag<Staging>{}), MemberOf<&T::staging>::step)
          .keeping(field<&T::pods>("pods"))
          .keeping(field<&T::part_of>("part_of"));
  return kRecord;
}

}  // namespace muster::format
