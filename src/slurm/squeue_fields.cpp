#include "slurm/squeue_fields.h"

#include <array>

#include "slurm/values.h"

// A field's text, from `row`.
#define MUSTER_TEXT(expression) []([[maybe_unused]] const JobRow& row) { return std::string(expression); }
#define MUSTER_NUMBER(expression) [](const JobRow& row) { return std::to_string(expression); }

namespace muster::slurm {
namespace {

std::string nodes_or_reason(const JobRow& row) {
  const bool gives_reason =
      row.is(JobState::kPending) || row.is(JobState::kFailed) || row.is(JobState::kTimeout);
  return gives_reason ? std::string("(").append(reason_text(row)).append(")") : std::string(row.node_list);
}

std::string index_text(const JobRow& row) {
  if (row.array == JobRow::kNone) return "N/A";
  return row.indices.empty() ? std::to_string(row.index) : std::string(row.indices);
}

std::string least_memory(const JobRow& row) {
  return or_else(row.note("mem-per-cpu"), memory_per_node_text(row));
}

}  // namespace

// clang-format off
std::span<const Field<JobRow>> squeue_fields() {
  static constexpr auto kFields = std::to_array<Field<JobRow>>({
      {{"Account", 'a', "ACCOUNT"}, MUSTER_TEXT(account_of(row))},
      {{"AccrueTime", 0, "ACCRUE_TIME"}, MUSTER_TEXT(time_text(std::max(row.submit, row.begin), ""))},
      {{"admin_comment", 0, "ADMIN_COMMENT"}, MUSTER_TEXT("(null)")},
      {{"ArrayJobID", 'F', "ARRAY_JOB_ID"}, MUSTER_NUMBER(row.array == JobRow::kNone ? row.id : row.array)},
      {{"ArrayTaskID", 'K', "ARRAY_TASK_ID"}, index_text},
      {{"BatchFlag", 0, "BATCH_FLAG"}, MUSTER_NUMBER(row.runs_on == std::to_underlying(RunsOn::kNone) ? 0 : 1)},
      {{"BatchHost", 'B', "EXEC_HOST"}, MUSTER_TEXT(or_else(first_node_of(row), "n/a"))},
      {{"Command", 'o', "COMMAND"}, MUSTER_TEXT(or_null(row.note("command")))},
      {{"Comment", 'k', "COMMENT"}, MUSTER_TEXT(or_null(row.comment))},
      {{"Contiguous", 'O', "CONTIGUOUS"}, MUSTER_TEXT("0")},
      {{"Cores", 'I', "CORES_PER_SOCKET"}, MUSTER_TEXT("*")},
      {{"CoreSpec", 'X', "CORE_SPEC"}, MUSTER_TEXT("N/A")},
      {{"cpus-per-task", 0, "CPUS_PER_TASK"}, MUSTER_TEXT(or_else(row.note("cpus-per-task"), "1"))},
      {{"cpus-per-tres", 0, "CPUS_PER_TRES"}, MUSTER_TEXT(asked_gpus_text(row, "cpus-per-gpu"))},
      {{"Deadline", 0, "DEADLINE"}, MUSTER_TEXT("N/A")},
      {{"Dependency", 'E', "DEPENDENCY"}, MUSTER_TEXT(or_null(dependencies_text(row.depends)))},
      {{"EligibleTime", 0, "ELIGIBLE_TIME"}, MUSTER_TEXT(time_text(std::max(row.submit, row.begin), ""))},
      {{"EndTime", 'e', "END_TIME"}, MUSTER_TEXT(time_text(end_of(row), "N/A"))},
      {{"ExcNodes", 'x', "EXC_NODES"}, MUSTER_TEXT(row.note("exclude"))},
      {{"exit_code", 0, "EXIT_CODE"}, MUSTER_NUMBER((row.exit_code * 256) + row.signal)},
      {{"Feature", 'f', "FEATURES"}, MUSTER_TEXT(or_null(row.note("constraint")))},
      {{"gres", 0, "TRES_PER_NODE"}, gpus_per_node_text},
      {{"GroupID", 'G', "GROUP"}, MUSTER_NUMBER(row.gid)},
      {{"GroupName", 'g', "GROUP"}, group_of},
      {{"JobArrayID", 'i', "JOBID"}, id_text},
      {{"JobID", 'A', "JOBID"}, MUSTER_NUMBER(row.id)},
      {{"Licenses", 'W', "LICENSES"}, MUSTER_TEXT(or_null(row.note("licenses")))},
      {{"MaxCPUs", 0, "MAX_CPUS"}, MUSTER_NUMBER(cpus_of(row))},
      {{"MaxNodes", 0, "MAX_NODES"}, MUSTER_NUMBER(row.nodes)},
      {{"mem-per-tres", 0, "MEM_PER_TRES"}, MUSTER_TEXT(asked_gpus_text(row, "mem-per-gpu"))},
      {{"MinCpus", 'c', "MIN_CPUS"}, MUSTER_NUMBER(cpus_of(row) / row.nodes)},
      {{"MinMemory", 'm', "MIN_MEMORY"}, least_memory},
      {{"MinTmpDisk", 'd', "MIN_TMP_DISK"}, MUSTER_TEXT("0")},
      {{"Name", 'j', "NAME"}, MUSTER_TEXT(row.name)},
      {{"Nice", 'y', "NICE"}, MUSTER_TEXT(or_else(row.note("nice"), "0"))},
      {{"NodeList", 'N', "NODELIST"}, MUSTER_TEXT(row.node_list)},
      {{"Nodes", 0, "NODELIST"}, MUSTER_TEXT(row.node_list)},
      {{"NTPerNode", 0, "NTASKS_PER_NODE"}, MUSTER_TEXT(or_else(row.note("ntasks-per-node"), "0"))},
      {{"NumCPUs", 'C', "CPUS"}, MUSTER_NUMBER(cpus_of(row))},
      {{"NumNodes", 'D', "NODES"}, MUSTER_NUMBER(row.nodes)},
      {{"NumTasks", 0, "TASKS"}, MUSTER_NUMBER(tasks_of(row))},
      {{"OverSubscribe", 'h', "OVER_SUBSCRIBE"}, MUSTER_TEXT(row.exclusive != 0 ? "NO" : "OK")},
      {{"Partition", 'P', "PARTITION"}, MUSTER_TEXT(partition_of(row))},
      {{"PendingTime", 0, "PENDING_TIME"}, MUSTER_NUMBER(wait_of(row) / 1s)},
      {{"Priority", 'p', "PRIORITY"}, MUSTER_NUMBER(priority_of(row))},
      {{"PriorityLong", 'Q', "PRIORITY"}, MUSTER_NUMBER(priority_of(row))},
      {{"QOS", 'q', "QOS"}, MUSTER_TEXT(qos_of(row))},
      {{"Reason", 'r', "REASON"}, MUSTER_TEXT(reason_text(row))},
      {{"ReasonList", 'R', "NODELIST(REASON)"}, nodes_or_reason},
      {{"ReqNodes", 'n', "REQ_NODES"}, MUSTER_TEXT(row.note("nodelist"))},
      {{"Requeue", 0, "REQUEUE"}, MUSTER_NUMBER(row.may_run_again)},
      {{"Reservation", 'v', "RESERVATION"}, MUSTER_TEXT(or_null(row.note("reservation")))},
      {{"RestartCnt", 0, "RESTART_COUNT"}, MUSTER_NUMBER(row.restarts)},
      {{"SchedNodes", 'Y', "SCHEDNODES"}, MUSTER_TEXT("(null)")},
      {{"sct", 'z', "S:C:T"}, MUSTER_TEXT("*:*:*")},
      {{"SelectJobInfo", 's', "SELECT_JOBINFO"}, MUSTER_TEXT("")},
      {{"Sockets", 'H', "SOCKETS_PER_NODE"}, MUSTER_TEXT("*")},
      {{"StartTime", 'S', "START_TIME"}, MUSTER_TEXT(time_text(row.start, "N/A"))},
      {{"State", 'T', "STATE"}, MUSTER_TEXT(state_of(row).name)},
      {{"StateCompact", 't', "ST"}, MUSTER_TEXT(state_of(row).code)},
      {{"STDERR", 0, "STDERR"}, MUSTER_TEXT(path_text(row, row.error.empty() ? row.output : row.error))},
      {{"STDIN", 0, "STDIN"}, MUSTER_TEXT(or_else(path_text(row, row.input), "/dev/null"))},
      {{"STDOUT", 0, "STDOUT"}, MUSTER_TEXT(path_text(row, row.output))},
      {{"StepID", 0, "STEPID"}, id_text},
      {{"StepName", 0, "NAME"}, MUSTER_TEXT(row.name)},
      {{"StepState", 0, "STATE"}, MUSTER_TEXT(state_of(row).name)},
      {{"SubmitTime", 'V', "SUBMIT_TIME"}, MUSTER_TEXT(time_text(row.submit, ""))},
      {{"Threads", 'J', "THREADS_PER_CORE"}, MUSTER_TEXT("*")},
      {{"TimeLeft", 'L', "TIME_LEFT"}, MUSTER_TEXT(limit_text(row, short_duration, run_time_of(row)))},
      {{"TimeLimit", 'l', "TIME_LIMIT"}, MUSTER_TEXT(limit_text(row, short_duration))},
      {{"TimeUsed", 'M', "TIME"}, MUSTER_TEXT(short_duration(run_time_of(row)))},
      {{"tres", 0, "TRES_ALLOC"}, tres_of},
      {{"tres-alloc", 0, "TRES_ALLOC"}, tres_of},
      {{"tres-per-job", 0, "TRES_PER_JOB"}, MUSTER_TEXT(asked_gpus_text(row, "gpus"))},
      {{"tres-per-node", 'b', "TRES_PER_NODE"}, gpus_per_node_text},
      {{"tres-per-task", 0, "TRES_PER_TASK"}, MUSTER_TEXT(asked_gpus_text(row, "gpus-per-task"))},
      {{"UserID", 'U', "UID"}, MUSTER_NUMBER(row.uid)},
      {{"UserName", 'u', "USER"}, MUSTER_TEXT(row.user)},
      {{"WCKey", 'w', "WCKEY"}, MUSTER_TEXT(or_null(row.note("wckey")))},
      {{"WorkDir", 'Z', "WORK_DIR"}, MUSTER_TEXT(row.directory)},
  });
  // One unknown name would fail a whole listing.
  static constexpr auto kWithoutValue = std::to_array<std::string_view>({
      "AllocNodes", "AllocSID", "AssocID", "BoardsPerNode", "BurstBuffer", "BurstBufferState", "Cluster",
      "ClusterFeature", "Container", "CPUFreq", "DelayBoot", "DerivedEC", "HetJobID", "HetJobIDSet", "HetJobOffset",
      "LastSchedEval", "MCSLabel", "MinTime", "Network", "NTPerBoard", "NTPerCore", "NTPerSocket", "Origin",
      "OriginRaw", "PreemptTime", "Prefer", "Profile", "Reboot", "ReqSwitch", "ResizeTime", "ResvPort",
      "SiblingsActive", "SiblingsActiveRaw", "SiblingsViable", "SiblingsViableRaw", "SPerBoard", "system_comment",
      "tres-bind", "tres-freq", "tres-per-socket", "tres-per-step", "Wait4Switch",
  });
  static const std::vector<Field<JobRow>> kAll = [] {
    std::vector all(kFields.begin(), kFields.end());
    for (const std::string_view name : kWithoutValue) all.push_back({{.name = name}, MUSTER_TEXT("N/A")});
    return all;
  }();
  return kAll;
}
// clang-format on

std::span<const Field<JobRow>> squeue_step_fields() {
  static const std::vector<Field<JobRow>> kAll = [] {
    std::vector all(squeue_fields().begin(), squeue_fields().end());
    for (Field<JobRow>& field : all) {
      if (field.named.letter == 'i') field.named.title = "STEPID";
    }
    return all;
  }();
  return kAll;
}

}  // namespace muster::slurm
