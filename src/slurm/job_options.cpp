#include "slurm/job_options.h"

#include <algorithm>

namespace muster::slurm {
namespace {

// clang-format off
OptionTable with_common(const OptionTable& own) {
  OptionTable table{
      .honoured = {
          {"account=", 'A', "ACCOUNT"}, {"begin=", 'b'}, {"chdir=", 'D'}, {"clusters=", 'M', "CLUSTERS"},
          {"cluster=", 0, "", "clusters"}, {"comment="}, {"constraint=", 'C', "CONSTRAINT"},
          {"cpus-per-gpu=", 0, "CPUS_PER_GPU"}, {"cpus-per-task=", 'c', "CPUS_PER_TASK"}, {"deadline="},
          {"dependency=", 'd'}, {"distribution=", 'm', "DISTRIBUTION"}, {"exclude=", 'x'},
          {"exclusive?", 0, "EXCLUSIVE"}, {"gpu-bind=", 0, "GPU_BIND"}, {"gpus=", 'G', "GPUS"},
          {"gpus-per-node=", 0, "GPUS_PER_NODE"}, {"gpus-per-task=", 0, "GPUS_PER_TASK"}, {"gres=", 0, "GRES"},
          {"hold", 'H'}, {"job-name=", 'J', "JOB_NAME"}, {"licenses=", 'L'}, {"mem=", 0, "MEM_PER_NODE"},
          {"mem-per-cpu=", 0, "MEM_PER_CPU"}, {"mem-per-gpu=", 0, "MEM_PER_GPU"}, {"mincpus="}, {"nice?"},
          {"nodefile=", 'F'}, {"nodelist=", 'w'}, {"nodes=", 'N'}, {"ntasks=", 'n'},
          {"ntasks-per-gpu=", 0, "NTASKS_PER_GPU"}, {"ntasks-per-node="},
          {"tasks-per-node=", 0, "", "ntasks-per-node"}, {"overcommit", 'O', "OVERCOMMIT"},
          {"partition=", 'p', "PARTITION"}, {"prefer="}, {"priority="}, {"propagate?"},
          {"qos=", 'q', "QOS"}, {"quiet", 'Q'},
          {"reservation=", 0, "RESERVATION"}, {"segment=", 0, "SEGMENT_SIZE"}, {"signal=", 0, "SIGNAL"},
          {"switches="}, {"time=", 't', "TIMELIMIT"}, {"wckey=", 0, "WCKEY"},
          {"container-env+"}, {"container-image="}, {"container-mount-home"}, {"container-mounts+"},
          {"container-name="}, {"container-workdir="}},
      .ignored = {
          {"acctg-freq="}, {"cores-per-socket="}, {"cpu-freq="}, {"delay-boot="}, {"extra-node-info=", 'B'},
          {"gpu-freq="}, {"gres-flags="}, {"hint="}, {"mail-type="}, {"mail-user="}, {"mcs-label="},
          {"mem-bind="}, {"network="}, {"ntasks-per-core="}, {"oversubscribe", 's'}, {"power="}, {"profile="},
          {"ntasks-per-socket="}, {"sockets-per-node="}, {"threads-per-core="}, {"time-min="}, {"use-min-nodes"},
          {"verbose", 'v'}, {"wait-all-nodes="}, {"container-readonly"}, {"no-container-entrypoint"},
          {"no-container-mount-home"}, {"no-container-remap-root"}},
      .refused = {
          {"bb="}, {"bbf="}, {"cluster-constraint="}, {"container="}, {"container-entrypoint"},
          {"container-remap-root"}, {"container-save="}, {"container-writable"},
          {"contiguous"}, {"core-spec=", 'S'}, {"gid="}, {"gpus-per-socket="},
          {"no-kill?", 'k'}, {"reboot"}, {"spread-job"}, {"thread-spec="}, {"tmp="},
          {"tres-per-task="}, {"uid="}}};
  table.honoured.insert(table.honoured.end(), own.honoured.begin(), own.honoured.end());
  table.ignored.insert(table.ignored.end(), own.ignored.begin(), own.ignored.end());
  table.refused.insert(table.refused.end(), own.refused.begin(), own.refused.end());
  return table;
}

}  // namespace

OptionTable sbatch_options() {
  return with_common({
      .honoured = {
          {"array=", 'a', "ARRAY_INX"}, {"error=", 'e', "ERROR"}, {"export=", 0, "EXPORT"}, {"export-file="},
          {"input=", 'i', "INPUT"}, {"kill-on-invalid-dep="}, {"no-requeue", 0, "NO_REQUEUE"},
          {"open-mode=", 0, "OPEN_MODE"}, {"output=", 'o', "OUTPUT"}, {"parsable"}, {"requeue", 0, "REQUEUE"},
          {"test-only"}, {"wait", 'W', "WAIT"}, {"workdir=", 0, "", "chdir"}, {"wrap="},
          {"ignore-pbs", 0, "IGNORE_PBS"}},
      .ignored = {{"get-user-env?"}},
      .refused = {{"batch="}}});
}

OptionTable salloc_options() {
  return with_common({
      .honoured = {{"immediate?", 'I', "IMMEDIATE"}, {"kill-command?", 'K'}, {"no-shell"}},
      .ignored = {{"bell"}, {"get-user-env?"}, {"no-bell"}},
      .refused = {{"x11?"}}});
}

OptionTable srun_options() {
  return with_common({
      .honoured = {
          {"error=", 'e', "STDERRMODE"}, {"exact", 0, "EXACT"}, {"export=", 0, "EXPORT_ENV"},
          {"immediate?", 'I', "IMMEDIATE"}, {"input=", 'i', "STDINMODE"}, {"jobid="},
          {"kill-on-bad-exit?", 'K', "KILL_BAD_EXIT"}, {"label", 'l', "LABELIO"}, {"mpi=", 0, "MPI_TYPE"},
          {"multi-prog"}, {"open-mode=", 0, "OPEN_MODE"}, {"output=", 'o', "STDOUTMODE"},
          {"overlap", 0, "OVERLAP"}, {"pty?"}, {"relative=", 'r'}, {"test-only"},
          {"unbuffered", 'u', "UNBUFFEREDIO"}, {"wait=", 'W', "WAIT"}, {"whole"}},
      .ignored = {
          {"accel-bind="}, {"cpu-bind="}, {"cpu_bind=", 0, "", "cpu-bind"}, {"disable-status", 'X'},
          {"external-launcher"}, {"msg-timeout="}, {"preserve-env", 'E'}, {"quit-on-interrupt"},
          {"resv-ports?"}, {"slurmd-debug="}, {"threads=", 'T'}},
      .refused = {
          {"bcast?"}, {"epilog="}, {"het-group="}, {"no-allocate", 'Z'}, {"prolog="}, {"task-epilog="},
          {"task-prolog="}, {"x11?"}}});
}
// clang-format on

Result<bool> truncates_output(const Given& given) {
  const std::string& mode = given.text("open-mode");
  if (std::string_view("truncate").starts_with(mode)) return true;
  if (std::string_view("append").starts_with(mode)) return false;
  return fail(ErrorCode::kInvalid, "--open-mode must be append or truncate");
}

void add_defaults(Given& given, Given weaker) {
  using Rivals = std::initializer_list<std::string_view>;
  for (const Rivals& rivals : {Rivals{"mem", "mem-per-cpu", "mem-per-gpu"},
                               {"requeue", "no-requeue"},
                               {"cpus-per-task", "cpus-per-gpu"},
                               {"gpus-per-task", "ntasks-per-gpu"}}) {
    if (std::ranges::none_of(rivals, [&](std::string_view option) { return given.has(option); })) continue;
    for (const std::string_view option : rivals) weaker.erase(option);
  }
  given.fall_back_on(weaker);
  // As a template leaves them.
  for (const char* option : {"account", "array", "qos", "reservation"}) {
    if (given.text(option).empty()) given.erase(option);
  }
}

}  // namespace muster::slurm
