#include "slurm/sacct_fields.h"

#include <fmt/core.h>

#include <array>

#include "model/text.h"
#include "slurm/values.h"

// A field's text, from `row`.
#define MUSTER_TEXT(expression) \
  []([[maybe_unused]] const AccountedRow& row) { return std::string(expression); }
#define MUSTER_NUMBER(expression) [](const AccountedRow& row) { return std::to_string(expression); }

namespace muster::slurm {
namespace {

bool is_step(const JobRow& row) { return row.step != JobRow::kNone; }
std::string of_job(const JobRow& row, std::string_view text) { return std::string(is_step(row) ? "" : text); }
std::string of_step(const JobRow& row, std::string_view text) {
  return std::string(is_step(row) ? text : "");
}

std::string accounted_state(const JobRow& row) {
  if (row.stopping != 0) return "RUNNING";
  if (row.cancelled_by != JobRow::kNone && row.is(JobState::kCancelled))
    return fmt::format("CANCELLED by {}", row.cancelled_by);
  return std::string(state_of(row).name);
}

std::string accounted_exit(const JobRow& row) {
  const bool was_stopped = !is_step(row) && (row.is(JobState::kCancelled) || row.is(JobState::kTimeout));
  return was_stopped ? "0:0" : exit_text(row);
}

std::string cpu_time_text(std::int64_t milliseconds) {
  const std::string text = long_duration(Duration(milliseconds));
  return Duration(milliseconds) < 1h ? fmt::format("{}.{:03}", text.substr(3), milliseconds % 1000) : text;
}

std::string size_text(std::int64_t bytes, char unit) {
  if (unit == 0) return memory_text({bytes});
  const std::int64_t one = std::int64_t{1024} << (10 * std::string_view("KMGTP").find(unit));
  return bytes % one == 0
             ? fmt::format("{}{}", bytes / one, unit)
             : fmt::format("{:.2f}{}", static_cast<double>(bytes) / static_cast<double>(one), unit);
}

std::string peak_text(const AccountedRow& row) {
  if (!is_step(row) || !has_ended(row)) return "";
  return size_text(row.peak_memory / 1024 * 1024, row.unit == 0 ? 'K' : row.unit);
}

// In the order of the alphabet.
std::string accounted_tres(const AccountedRow& row) {
  std::vector<std::string> parts = list_in(tres_of(row));
  for (std::string& part : parts) {
    if (part.starts_with("mem=")) part = "mem=" + size_text(row.memory, row.unit);
  }
  std::ranges::sort(parts);
  return joined(parts, ",");
}

std::string raw_id(JobRow row) {
  row.array = row.index = JobRow::kNone;
  row.indices = {};
  return id_text(row);
}

bool has_started(const JobRow& row) { return !row.node_list.empty(); }
std::string accounted_start(const JobRow& row) {
  if (has_started(row)) return time_text(row.start, "");
  return has_ended(row) ? "None" : "Unknown";
}

// clang-format off
constexpr auto kMeasured = std::to_array<Field<AccountedRow>>({
    {{"Account"}, MUSTER_TEXT(account_of(row))},
    {{"AllocCPUS"}, MUSTER_NUMBER(cpus_of(row))},
    {{"AllocNodes"}, MUSTER_NUMBER(row.nodes)},
    {{"AllocTRES"}, MUSTER_TEXT(has_started(row) ? accounted_tres(row) : "")},
    {{"AveCPU"}, MUSTER_TEXT(of_step(row, long_duration(Duration(row.cpu_ms / tasks_of(row)))))},
    {{"Cluster"}, MUSTER_TEXT(row.cluster)},
    {{"Comment", 0, "", 14}, MUSTER_TEXT(of_job(row, row.comment))},
    {{"Constraints", 0, "", 19}, MUSTER_TEXT(of_job(row, row.note("constraint")))},
    {{"CPUTime"}, MUSTER_TEXT(long_duration(run_time_of(row) * cpus_of(row)))},
    {{"CPUTimeRAW"}, MUSTER_NUMBER(run_time_of(row) / 1s * cpus_of(row))},
    {{"DerivedExitCode", 0, "", 15}, MUSTER_TEXT(of_job(row, fmt::format("{}:{}", row.worst_step.first, row.worst_step.second)))},
    {{"Elapsed"}, MUSTER_TEXT(long_duration(run_time_of(row)))},
    {{"ElapsedRaw"}, MUSTER_NUMBER(run_time_of(row) / 1s)},
    {{"Eligible", 0, "", 19}, MUSTER_TEXT(time_text(std::max(row.submit, row.begin), ""))},
    {{"End", 0, "", 19}, MUSTER_TEXT(time_text(has_ended(row) ? row.end : JobRow::kNone, "Unknown"))},
    {{"ExitCode", 0, "", 8}, MUSTER_TEXT(accounted_exit(row))},
    {{"GID", 0, "", 6}, MUSTER_TEXT(of_job(row, std::to_string(row.gid)))},
    {{"Group", 0, "", 9}, MUSTER_TEXT(of_job(row, group_of(row)))},
    {{"JobID", 0, "", -12}, MUSTER_TEXT(id_text(row))},
    {{"JobIDRaw", 0, "", -12}, MUSTER_TEXT(raw_id(row))},
    {{"JobName"}, MUSTER_TEXT(row.name)},
    {{"Layout", 0, "", 9}, MUSTER_TEXT(of_step(row, "Unknown"))},
    {{"MaxRSS"}, peak_text},
    {{"NCPUS"}, MUSTER_NUMBER(cpus_of(row))},
    {{"NNodes", 0, "", 8}, MUSTER_NUMBER(row.nodes)},
    {{"NodeList", 0, "", 15}, MUSTER_TEXT(or_else(row.node_list, "None assigned"))},
    {{"NTasks", 0, "", 8}, MUSTER_TEXT(of_step(row, std::to_string(row.tasks)))},
    {{"Partition"}, MUSTER_TEXT(of_job(row, partition_of(row)))},
    {{"Planned"}, MUSTER_TEXT(of_job(row, long_duration(wait_of(row))))},
    {{"Priority"}, MUSTER_TEXT(of_job(row, std::to_string(priority_of(row))))},
    {{"QOS"}, MUSTER_TEXT(of_job(row, qos_of(row)))},
    {{"Reason", 0, "", 22}, MUSTER_TEXT(of_job(row, row.is(JobState::kPending) ? reason_text(row) : "None"))},
    {{"ReqCPUS", 0, "", 8}, MUSTER_NUMBER(cpus_of(row))},
    {{"ReqMem"}, MUSTER_TEXT(of_job(row, size_text(row.memory, row.unit)))},
    {{"ReqNodes", 0, "", 8}, MUSTER_NUMBER(row.nodes)},
    {{"ReqTRES"}, MUSTER_TEXT(of_job(row, accounted_tres(row)))},
    {{"Reservation", 0, "", 20}, MUSTER_TEXT(of_job(row, row.note("reservation")))},
    {{"Reserved"}, MUSTER_TEXT(of_job(row, long_duration(wait_of(row))))},
    {{"Restarts", 0, "", 8}, MUSTER_TEXT(of_job(row, std::to_string(row.restarts)))},
    {{"ResvCPU"}, MUSTER_TEXT(of_job(row, long_duration(wait_of(row) * cpus_of(row))))},
    {{"ResvCPURAW"}, MUSTER_TEXT(of_job(row, std::to_string(wait_of(row) / 1s * cpus_of(row))))},
    {{"Start", 0, "", 19}, MUSTER_TEXT(accounted_start(row))},
    {{"State"}, MUSTER_TEXT(accounted_state(row))},
    {{"StdErr", 0, "", 20}, MUSTER_TEXT(of_job(row, path_text(row, row.error)))},
    {{"StdOut", 0, "", 20}, MUSTER_TEXT(of_job(row, path_text(row, row.output)))},
    {{"Submit", 0, "", 19}, MUSTER_TEXT(time_text(is_step(row) ? row.start : row.submit, ""))},
    {{"Suspended"}, MUSTER_TEXT(long_duration(Duration(row.suspended_ms)))},
    {{"Timelimit"}, MUSTER_TEXT(of_job(row, limit_text(row, long_duration)))},
    {{"TimelimitRaw", 0, "", 12}, MUSTER_TEXT(of_job(row, limit_text(row, [](Duration limit) { return std::to_string(limit / 1min); })))},
    {{"TotalCPU"}, MUSTER_TEXT(cpu_time_text(row.cpu_ms))},
    {{"UID", 0, "", 6}, MUSTER_TEXT(of_job(row, std::to_string(row.uid)))},
    {{"User", 0, "", 9}, MUSTER_TEXT(of_job(row, row.user))},
    {{"WCKey"}, MUSTER_TEXT(of_job(row, row.note("wckey")))},
    {{"WorkDir", 0, "", 20}, MUSTER_TEXT(of_job(row, row.directory))},
});

// Blank, as in a Slurm that does not gather them.
constexpr auto kUnmeasured = std::to_array<std::string_view>({
    "AdminComment", "AssocID", "AveCPUFreq", "AveDiskRead", "AveDiskWrite", "AvePages", "AveRSS",
    "AveVMSize", "BlockID", "ConsumedEnergy", "ConsumedEnergyRaw", "Container", "DBIndex", "Flags",
    "MaxDiskRead", "MaxDiskReadNode", "MaxDiskReadTask", "MaxDiskWrite", "MaxDiskWriteNode",
    "MaxDiskWriteTask", "MaxPages", "MaxPagesNode", "MaxPagesTask", "MaxRSSNode", "MaxRSSTask", "MaxVMSize",
    "MaxVMSizeNode", "MaxVMSizeTask", "McsLabel", "MinCPU", "MinCPUNode", "MinCPUTask", "QOSRAW",
    "ReqCPUFreq", "ReqCPUFreqGov", "ReqCPUFreqMax", "ReqCPUFreqMin", "ReservationId", "SubmitLine",
    "SystemComment", "SystemCPU", "TRESUsageInAve", "TRESUsageInMax", "TRESUsageInMaxNode",
    "TRESUsageInMaxTask", "TRESUsageInMin", "TRESUsageInMinNode", "TRESUsageInMinTask", "TRESUsageInTot",
    "TRESUsageOutAve", "TRESUsageOutMax", "TRESUsageOutMaxNode", "TRESUsageOutMaxTask", "TRESUsageOutMin",
    "TRESUsageOutMinNode", "TRESUsageOutMinTask", "TRESUsageOutTot", "UserCPU", "WCKeyID",
});
// clang-format on

}  // namespace

std::span<const Field<AccountedRow>> sacct_fields() {
  static const std::vector<Field<AccountedRow>> kAll = [] {
    std::vector all(kMeasured.begin(), kMeasured.end());
    for (const std::string_view name : kUnmeasured)
      all.push_back({{.name = name, .width = std::max(10, static_cast<int>(name.size()))}, MUSTER_TEXT("")});
    return all;
  }();
  return kAll;
}

}  // namespace muster::slurm
