#include "slurm/descriptions.h"

#include <fmt/core.h>

#include <algorithm>

#include "format/ranges.h"
#include "format/slurm_variables.h"
#include "model/text.h"
#include "os/clock.h"
#include "slurm/node_words.h"
#include "slurm/partitions.h"
#include "slurm/tool.h"
#include "slurm/values.h"

namespace muster::slurm {
namespace {

std::string bound_text(std::optional<Duration> limit, const char* none) {
  return limit ? long_duration(*limit) : none;
}

bool is_batch(const JobRow& row) { return row.runs_on != std::to_underlying(RunsOn::kNone); }

Description standing_of(const JobRow& row) {
  std::string array;
  if (row.array != JobRow::kNone)
    array = fmt::format(" ArrayJobId={} ArrayTaskId={}", row.array,
                        row.indices.empty() ? std::to_string(row.index) : std::string(row.indices));
  return {
      fmt::format("JobId={}{} JobName={}", row.id, array, row.name),
      fmt::format("UserId={}({}) GroupId={}({}) MCS_label=N/A", row.user, row.uid, group_of(row), row.gid),
      fmt::format("Priority={} Nice={} Account={} QOS={}", priority_of(row), or_else(row.note("nice"), "0"),
                  account_of(row), qos_of(row)),
      fmt::format("JobState={} Reason={} Dependency={}", state_of(row).name, reason_text(row),
                  or_null(dependencies_text(row.depends))),
      fmt::format("Requeue={} Restarts={} BatchFlag={} Reboot=0 ExitCode={}", row.may_run_again, row.restarts,
                  is_batch(row) ? 1 : 0, exit_text(row)),
      fmt::format("RunTime={} TimeLimit={} TimeMin=N/A", long_duration(run_time_of(row)),
                  limit_text(row, long_duration)),
      fmt::format("SubmitTime={} EligibleTime={}", time_text(row.submit, ""),
                  is_held(row) ? "Unknown" : time_text(std::max(row.submit, row.begin), "")),
      fmt::format("StartTime={} EndTime={} Deadline=N/A", time_text(row.start, "Unknown"),
                  time_text(end_of(row), "Unknown")),
      fmt::format("Partition={}", partition_of(row))};
}

// 0-1,3
std::string index_ranges(const GpuSet& gpus) {
  const std::vector<int> all = gpus.indices();
  std::vector<std::string> runs;
  for (std::size_t first = 0, last = 0; first < all.size(); first = ++last) {
    while (last + 1 < all.size() && all[last + 1] == all[last] + 1) ++last;
    runs.push_back(first == last ? std::to_string(all[first]) : fmt::format("{}-{}", all[first], all[last]));
  }
  return joined(runs, ",");
}

Description size_of(const JobRow& row, std::span<const api::Task> tasks) {
  Description lines{
      fmt::format("ReqNodeList={} ExcNodeList={}", or_null(row.note("nodelist")),
                  or_null(row.note("exclude"))),
      fmt::format("NodeList={}", row.node_list),
      row.node_list.empty() ? "" : "BatchHost=" + first_node_of(row),
      fmt::format("NumNodes={} NumCPUs={} NumTasks={} CPUs/Task={} ReqB:S:C:T=0:0:*:*", row.nodes,
                  cpus_of(row), tasks_of(row), or_else(row.note("cpus-per-task"), "1")),
      "TRES=" + tres_of(row),
      fmt::format("Socks/Node=* NtasksPerN:B:S:C={}:0:*:* CoreSpec=*",
                  or_else(row.note("ntasks-per-node"), "0"))};
  const std::string gpu = row.gpu_type.empty() ? "gpu" : fmt::format("gpu:{}", row.gpu_type);
  if (!tasks.empty())
    lines.push_back(row.gpus == 0 ? "JOB_GRES=(null)"
                                  : fmt::format("JOB_GRES={}:{}", gpu, to_text(MilliGpus{row.gpus})));
  for (const api::Task& task : tasks) {
    const std::string gres =
        fmt::format("{}:{}(IDX:{})", gpu, to_text(task.gpu_amount()), index_ranges(task.gpus));
    lines.push_back(fmt::format("  Nodes={} CPU_IDs=N/A Mem={} GRES={}", task.node,
                                task.memory_bytes / kMebibyte.count,
                                task.gpus.size() == Gpus{0} ? "" : gres));
  }
  const std::string_view per_cpu = row.note("mem-per-cpu");
  lines.push_back(fmt::format("MinCPUsNode={} MinMemory{}={} MinTmpDiskNode=0", cpus_of(row) / row.nodes,
                              per_cpu.empty() ? "Node" : "CPU", or_else(per_cpu, memory_per_node_text(row))));
  return lines;
}

}  // namespace

Description describe_job(const JobRow& row, std::span<const api::Task> tasks) {
  Description lines = standing_of(row);
  std::ranges::move(size_of(row, tasks), std::back_inserter(lines));
  lines.push_back("Features=" + or_null(row.note("constraint")));
  lines.push_back(fmt::format("OverSubscribe={} Contiguous=0 Licenses={} Network=(null)",
                              row.exclusive != 0 ? "NO" : "OK", or_null(row.note("licenses"))));
  lines.push_back("Command=" + or_null(row.note("command")));
  for (const auto& [key, value] :
       {std::pair<const char*, std::string>("Reservation", row.note("reservation")),
        {"WorkDir", std::string(row.directory)},
        {"Comment", std::string(row.comment)},
        {"StdErr", path_text(row, row.error.empty() ? row.output : row.error)},
        {"StdIn", path_text(row, row.input.empty() && is_batch(row) ? "/dev/null" : row.input)},
        {"StdOut", path_text(row, row.output)},
        {"TresPerJob", asked_gpus_text(row, "gpus")},
        {"TresPerNode", gpus_per_node_text(row)},
        {"TresPerTask", asked_gpus_text(row, "gpus-per-task")}}) {
    if (!value.empty() && value != "N/A") lines.push_back(fmt::format("{}={}", key, value));
  }
  return lines;
}

Description describe_step(const JobRow& row) {
  return {
      fmt::format("StepId={} UserId={} StartTime={} TimeLimit=UNLIMITED", id_text(row), row.uid,
                  time_text(row.start, "")),
      fmt::format("State={} Partition={} NodeList={}", state_of(row).name, partition_of(row), row.node_list),
      fmt::format("Nodes={} CPUs={} Tasks={} Name={} Network=(null)", row.nodes, cpus_of(row), row.tasks,
                  row.name),
      "TRES=" + tres_of(row)};
}

Description describe(const api::Node& node, const api::Site& site) {
  std::vector<std::string> partitions;
  for (const api::Destination& each : partitions_of(site)) {
    if (is_in_partition(site, node, each.name)) partitions.push_back(each.name);
  }
  return {fmt::format("NodeName={} CoresPerSocket={}", node.name, format::whole_cpus(node.cpus)),
          fmt::format("CPUAlloc={0} CPUEfctv={1} CPUTot={1} CPULoad=N/A",
                      format::whole_cpus(node.cpus_allocated), format::whole_cpus(node.cpus)),
          "AvailableFeatures=" + features_text(node),
          "ActiveFeatures=" + features_text(node),
          "Gres=" + gres_of(node),
          "GresUsed=" + used_gres_of(node),
          fmt::format("NodeAddr={} NodeHostName={} Version={}", node.address, node.name, kVersion),
          fmt::format("RealMemory={} AllocMem={} FreeMem={} Sockets=1 Boards=1",
                      node.memory_bytes / kMebibyte.count, node.memory_allocated_bytes / kMebibyte.count,
                      (node.memory_bytes - node.memory_allocated_bytes) / kMebibyte.count),
          fmt::format("State={} ThreadsPerCore=1 TmpDisk=0 Weight=1 Owner=N/A MCS_label=N/A",
                      state_of(node).flags),
          "Partitions=" + joined(partitions, ","),
          "CfgTRES=" + tres_text(node.cpus, {node.memory_bytes}, 0, as_milli(node.gpus), node.gpu_type),
          "AllocTRES=" + tres_text(node.cpus_allocated, {node.memory_allocated_bytes}, 0, node.gpus_allocated,
                                   node.gpu_type),
          reason_of(node).empty() ? "" : fmt::format("Reason={}", reason_of(node))};
}

Description describe(const api::Destination& partition, const api::Site& site,
                     std::span<const api::Node> nodes) {
  std::vector<std::string> names;
  Resources all;
  for (const api::Node& node : nodes) {
    if (!is_in_partition(site, node, partition.name)) continue;
    names.push_back(node.name);
    all = all + Resources{.gpus = node.gpus, .cpus = node.cpus, .memory = {node.memory_bytes}};
  }
  const std::optional<Bytes> memory = site.slurm.memory_per_cpu;
  return {
      "PartitionName=" + partition.name,
      "AllowAccounts=ALL AllowQos=ALL",
      fmt::format("AllocNodes=ALL Default={} QoS=N/A",
                  partition.name == default_partition(site) ? "YES" : "NO"),
      fmt::format(
          "DefaultTime={} Hidden=NO MaxNodes=UNLIMITED MaxTime={} MinNodes=0 MaxCPUsPerNode=UNLIMITED",
          bound_text(partition.default_time, "NONE"), bound_text(partition.max_time, "UNLIMITED")),
      "Nodes=" + or_null(format::host_list_text(names)),
      "PriorityJobFactor=1 PriorityTier=1 OverSubscribe=NO",
      fmt::format("State=UP TotalCPUs={} TotalNodes={}", format::whole_cpus(all.cpus), names.size()),
      (memory ? fmt::format("DefMemPerCPU={}", memory->count / kMebibyte.count) : "DefMemPerNode=UNLIMITED") +
          " MaxMemPerNode=UNLIMITED",
      "TRES=" + tres_text(all.cpus, all.memory, std::ssize(names), as_milli(all.gpus), "")};
}

Description describe(const Booking& booking) {
  std::vector<std::string> nodes;
  nodes.reserve(booking.parts.size());
  for (const Booking::Part& part : booking.parts) nodes.push_back(part.node);
  return {fmt::format("ReservationName={} StartTime={} EndTime={} Duration={}", booking.name,
                      timestamp(booking.start), timestamp(booking.end),
                      long_duration(booking.end - booking.start)),
          fmt::format("Nodes={} NodeCnt={} Flags={}", format::host_list_text(nodes), nodes.size(),
                      booking.open_to.empty() ? "MAINT" : ""),
          fmt::format("Users={} Accounts={} State={}", or_null(joined(booking.open_to.users, ",")),
                      or_null(joined(booking.open_to.queues, ",")),
                      booking.start <= os::now() ? "ACTIVE" : "INACTIVE")};
}

}  // namespace muster::slurm
