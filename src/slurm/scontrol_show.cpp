#include <fmt/core.h>

#include <algorithm>

#include "format/ranges.h"
#include "model/limits.h"
#include "model/text.h"
#include "os/clock.h"
#include "os/files.h"
#include "os/process.h"
#include "slurm/columns.h"
#include "slurm/descriptions.h"
#include "slurm/job_filter.h"
#include "slurm/partitions.h"
#include "slurm/scontrol.h"
#include "slurm/values.h"

namespace muster::slurm {
namespace {

class Shower {
 public:
  Shower(Tool& tool, std::string subject, const Given& options)
      : tool_(tool),
        subject_(std::move(subject)),
        on_one_line_(options.has("oneliner")),
        in_detail_(options.has("details")) {}

  Result<> jobs() {
    const Result<std::vector<StepName>> named = parse_job_list(subject_);
    MUSTER_TRY(named);
    api::RowQuery query{.ended_since = os::now() - kShownAfterEnd};
    for (const StepName& name : *named) query.jobs.push_back(name.job);
    MUSTER_TRY(
        tool_.each_row(query, [&](const JobRow& row) { print(describe_job(row, tasks_to_show(row))); }));
    return conclude("No jobs in the system", "Invalid job id specified");
  }

  Result<> steps() {
    const Result<std::vector<StepName>> named = parse_job_list(subject_);
    MUSTER_TRY(named);
    api::RowQuery query{.steps = true};
    for (const StepName& name : *named) query.jobs.push_back(name.job);
    MUSTER_TRY(tool_.each_row(query, [&](const JobRow& row) {
      const std::string first_node = first_node_of(row);
      const JobRow step = has_batch_step(row) ? batch_step_of(row, first_node) : row;
      if (step.step != JobRow::kNone && !has_ended(step) && is_among(step, *named))
        print(describe_step(step));
    }));
    return conclude("No job steps in the system", fmt::format("Job step {} not found", subject_));
  }

  Result<> nodes_or_partitions(bool of_nodes) {
    const Result<api::Site> site = tool_.site();
    MUSTER_TRY(site);
    const Result<std::vector<api::Node>> nodes = tool_.nodes();
    MUSTER_TRY(nodes);
    const std::vector<std::string> names =
        format::parse_host_list(subject_).value_or(std::vector<std::string>());
    const auto is_wanted = [&](const std::string& name) {
      return subject_.empty() || std::ranges::count(names, name) > 0;
    };
    for (const api::Node& node : *nodes) {
      if (of_nodes && is_wanted(node.name)) print(describe(node, *site));
    }
    for (const api::Destination& partition : partitions_of(*site)) {
      if (!of_nodes && is_wanted(partition.name)) print(describe(partition, *site, *nodes));
    }
    return conclude("No nodes in the system",
                    fmt::format("{} {} not found", of_nodes ? "Node" : "Partition", subject_));
  }

  Result<> reservations() {
    const Result<api::ReservationList> all = tool_.call<api::ReservationList>("GET", "/v1/reservations");
    MUSTER_TRY(all);
    for (const api::Reservation& each : all->reservations) {
      if (subject_.empty() || each.booking.name == subject_) print(describe(each.booking));
    }
    return conclude("No reservations in the system", fmt::format("Reservation {} not found", subject_));
  }

  Result<> licences() {
    const Result<api::Site> site = tool_.site();
    MUSTER_TRY(site);
    const Result<api::QueueList> queues = tool_.call<api::QueueList>("GET", "/v1/queues");
    MUSTER_TRY(queues);
    for (const auto& [name, total] : site->resources) {
      Quantity used{.is_size = total.is_size};
      for (const QueueStatus& queue : queues->queues)
        used.count += queue.parent.empty() && queue.used.contains(name) ? queue.used.at(name).count : 0;
      const Quantity free{.count = total.count - used.count, .is_size = total.is_size};
      if (subject_.empty() || name == subject_)
        print({"LicenseName=" + name, fmt::format("Total={} Used={} Free={} Remote=no", to_text(total),
                                                  to_text(used), to_text(free))});
    }
    return conclude("No licenses configured in Slurm.", fmt::format("License {} not found", subject_));
  }

 private:
  std::vector<api::Task> tasks_to_show(const JobRow& row) {
    if (!in_detail_ || !row.is(JobState::kRunning)) return {};
    const Result<api::Job> job = find_job(tool_, row.ref());
    return job && !job->attempts.empty() ? job->attempts.back().tasks : std::vector<api::Task>();
  }

  void print(const Description& lines) {
    std::string& out = tool_.out();
    for (const std::string& line : lines) {
      if (!line.empty() && &line != lines.data()) out += on_one_line_ ? " " : "\n   ";
      append_visible(out, line);
    }
    out += on_one_line_ ? "\n" : "\n\n";
  }

  Result<> conclude(std::string_view if_none, std::string if_not_found) {
    if (!tool_.out().empty()) return {};
    if (!subject_.empty()) return fail(ErrorCode::kNotFound, std::move(if_not_found));
    tool_.out() = fmt::format("{}\n", if_none);
    return {};
  }

  Tool& tool_;
  std::string subject_;
  bool on_one_line_;
  bool in_detail_;
};

Result<> show_config(Tool& tool) {
  const Result<api::Site> site = tool.site();
  MUSTER_TRY(site);
  const std::optional<Bytes> memory = site->slurm.memory_per_cpu;
  tool.out() = fmt::format("Configuration data as of {}\n", timestamp(os::now()));
  for (const auto& [key, value] :
       {std::pair<const char*, std::string>("AccountingStorageType", "accounting_storage/slurmdbd"),
        {"ClusterName", site->slurm.cluster},
        {memory ? "DefMemPerCPU" : "DefMemPerNode",
         memory ? std::to_string(memory->count / kMebibyte.count) : "UNLIMITED"},
        {"GresTypes", "gpu"},
        {"JobRequeue", "1"},
        {"MaxArraySize", std::to_string(limits::kArrayElements)},
        {"MinJobAge", fmt::format("{} sec", kShownAfterEnd / 1s)},
        {"MpiDefault", "none"},
        {"SelectType", "select/cons_tres"},
        {"SelectTypeParameters", "CR_CPU_MEMORY"},
        {"SLURM_VERSION", std::string(kVersion)}})
    tool.out() += fmt::format("{:<23} = {}\n", key, value);
  return {};
}

Result<> show_hosts(Tool& tool, const std::string& kind, std::string text) {
  if (text.empty()) text = os::variable("SLURM_JOB_NODELIST");
  if (text.empty()) return fail(ErrorCode::kInvalid, "host list is empty");
  if (text.starts_with('/')) text = os::read_file(text).value_or(text);
  std::ranges::replace_if(text, [](char letter) { return letter == '\n' || letter == ' '; }, ',');
  Result<std::vector<std::string>> names = format::parse_host_list(joined(list_in(text), ","));
  MUSTER_TRY(names);
  if (same_word(kind, "hostlistsorted")) std::ranges::sort(*names, NameOrder{});
  tool.out() =
      (abbreviates(kind, "hostnames", 5) ? joined(*names, "\n") : format::host_list_text(*names)) + "\n";
  return {};
}

}  // namespace

Result<> show(Tool& tool, std::span<const std::string> words, const Given& options) {
  const std::string first = words.empty() ? "" : words[0];
  const std::string kind = first.substr(0, first.find('='));
  const std::string subject = kind.size() < first.size() ? first.substr(kind.size() + 1)
                                                         : joined(words.subspan(words.empty() ? 0 : 1), ",");
  Shower shower(tool, subject, options);
  if (abbreviates(kind, "jobs", 1) || abbreviates(kind, "jobid", 4)) return shower.jobs();
  if (abbreviates(kind, "nodes", 1) || abbreviates(kind, "nodename", 5))
    return shower.nodes_or_partitions(true);
  if (abbreviates(kind, "partitions", 1) || abbreviates(kind, "partitionname", 10))
    return shower.nodes_or_partitions(false);
  if (abbreviates(kind, "reservations", 1) || abbreviates(kind, "reservationname", 12))
    return shower.reservations();
  if (abbreviates(kind, "steps", 1)) return shower.steps();
  if (abbreviates(kind, "licenses", 1)) return shower.licences();
  if (abbreviates(kind, "config", 1)) return show_config(tool);
  if (abbreviates(kind, "hostnames", 5) || abbreviates(kind, "hostlistsorted", 5))
    return show_hosts(tool, kind, subject);
  return fail(ErrorCode::kInvalid, "invalid entity: " + in_quotes(kind),
              "it shows job, step, node, partition, reservation, licenses, config, hostnames and hostlist");
}

}  // namespace muster::slurm
