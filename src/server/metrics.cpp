#include "server/metrics.h"

#include <fmt/core.h>

#include <algorithm>
#include <ctime>
#include <iterator>

#include "format/units.h"
#include "model/version.h"
#include "os/memory.h"
#include "sim/summary.h"

namespace muster::server {
namespace {

struct Label {
  std::string_view name;
  std::string_view value;
};

class Exposition {
 public:
  // The samples that follow are of this family.
  Exposition& family(std::string_view name, std::string_view type, std::string_view help) {
    name_ = name;
    fmt::format_to(std::back_inserter(text_), "# HELP {0} {1}\n# TYPE {0} {2}\n", name, help, type);
    return *this;
  }

  template <class Number>
  void sample(Number value, std::initializer_list<Label> labels = {}, std::string_view suffix = {}) {
    text_.append(name_).append(suffix);
    for (char before = '{'; const Label& label : labels) {
      text_.append(1, std::exchange(before, ',')).append(label.name).append("=\"");
      append_escaped(label.value);
      text_ += '"';
    }
    fmt::format_to(std::back_inserter(text_), "{} {}\n", labels.size() == 0 ? "" : "}", value);
  }

  void histogram(std::string_view name, std::string_view help, const Histogram& histogram) {
    family(name, "histogram", help);
    std::int64_t count = 0;
    for (std::size_t at = 0; at < histogram.counts.size(); ++at) {
      count += histogram.counts[at];
      sample(count, {{"le", at < histogram.bounds.size() ? fmt::format("{}", histogram.bounds[at]) : "+Inf"}},
             "_bucket");
    }
    sample(histogram.sum, {}, "_sum");
    sample(count, {}, "_count");
  }

  [[nodiscard]] std::string take() { return std::move(text_); }

 private:
  void append_escaped(std::string_view value) {
    for (const char letter : value) {
      if (letter == '\\' || letter == '"' || letter == '\n') text_ += '\\';
      text_ += letter == '\n' ? 'n' : letter;
    }
  }

  std::string_view name_;
  std::string text_;
};

double in_units(std::int64_t thousandths) { return static_cast<double>(thousandths) / 1000; }

void write_gpus(Exposition& out, const api::Overview& overview) {
  using T = api::GpuCounts;
  out.family("muster_gpus", "gauge", "GPUs, each in one state.");
  for (const auto& [model, gpus] : overview.gpus_by_model) {
    for (const auto& [state, part] : {std::pair("allocated", &T::allocated),
                                      {"free", &T::free},
                                      {"offline", &T::offline},
                                      {"unfit", &T::unfit}})
      out.sample(in_units((gpus.*part).count), {{"model", model}, {"state", state}});
  }
  const auto by_model = [&](std::string_view name, MilliGpus T::* part, std::string_view help) {
    out.family(name, "gauge", help);
    for (const auto& [model, gpus] : overview.gpus_by_model)
      out.sample(in_units((gpus.*part).count), {{"model", model}});
  };
  by_model("muster_gpus_stranded", &T::stranded, "Free GPUs that the usual jobs cannot use.");
  by_model("muster_gpus_unhealthy", &T::unhealthy,
           "GPUs that are degrading or have failed, whether allocated or not.");
  by_model("muster_gpus_measured", &T::measured, "GPUs that report their utilization.");
  by_model("muster_gpus_busy", &T::busy, "The sum of those utilizations, in GPUs.");
}

void write_cluster(Exposition& out, const Survey& survey) {
  const api::Overview& overview = survey.overview;
  out.family("muster_nodes", "gauge", "Nodes, by their state.");
  for (const auto& [state, count] : overview.nodes) out.sample(count, {{"state", state}});
  out.family("muster_cpus", "gauge", "CPUs of all nodes.").sample(in_units(overview.cpus.count));
  out.family("muster_cpus_allocated", "gauge", "CPUs that jobs hold.")
      .sample(in_units(overview.cpus_allocated.count));
  out.family("muster_jobs", "gauge",
             "Jobs that run, wait for room or quota, or are blocked by a hold, a job or a time.");
  for (const auto& [state, count] :
       {std::pair("running", overview.running), {"waiting", overview.waiting}, {"blocked", overview.blocked}})
    out.sample(count, {{"state", state}});
  out.family("muster_attention", "gauge", "Nodes, GPUs or jobs that need attention, by the kind of trouble.");
  for (std::uint8_t number = 0; const std::string_view kind : names_of(format::Tag<api::Trouble>{})) {
    const auto item = survey.troubles.find(static_cast<api::Trouble>(number++));
    out.sample(item == survey.troubles.end() ? 0 : item->second.count, {{"kind", kind}});
  }
}

void write_queue_gpus(Exposition& out, std::span<const QueueStatus> queues) {
  using T = QueueStatus;
  const auto family = [&](std::string_view name, Quantities T::* amounts, std::string_view help) {
    out.family(name, "gauge", help);
    for (const QueueStatus& queue : queues) {
      if (const auto gpus = (queue.*amounts).find("gpus"); gpus != (queue.*amounts).end())
        out.sample(in_units(gpus->second.count), {{"queue", queue.name}});
    }
  };
  out.family("muster_queue_info", "gauge", "The tree of queues. A queue's gauges include those beneath it.");
  for (const QueueStatus& queue : queues) out.sample(1, {{"queue", queue.name}, {"parent", queue.parent}});
  family("muster_queue_gpus_guaranteed", &T::guarantee, "GPUs that the queue is guaranteed.");
  family("muster_queue_gpus_limit", &T::limit, "GPUs that the queue may have at most.");
  family("muster_queue_gpus_used", &T::used, "GPUs that the queue holds.");
  family("muster_queue_gpus_borrowed", &T::borrowed, "GPUs that the queue holds beyond its guarantee.");
  family("muster_queue_gpus_demand", &T::demand, "GPUs that the queue's waiting jobs ask for.");
}

// For each leaf that there is now, from zero, so that the first event shows as an increase.
void write_queue_jobs(Exposition& out, const Survey& survey, const Tallies& tallies) {
  const std::vector<QueueStatus>& queues = survey.overview.queues;
  out.family("muster_queue_jobs", "gauge", "Jobs that run, or wait for room or quota.");
  std::map<std::string_view, Tallies::OfQueue> leaves;
  for (const QueueStatus& queue : queues) {
    out.sample(queue.running, {{"queue", queue.name}, {"state", "running"}});
    out.sample(queue.waiting, {{"queue", queue.name}, {"state", "waiting"}});
    leaves[queue.name] =
        tallies.queues.contains(queue.name) ? tallies.queues.at(queue.name) : Tallies::OfQueue{};
    leaves.erase(queue.parent);
  }
  out.family("muster_queue_longest_wait_seconds", "gauge",
             "How long the oldest of the waiting jobs has waited.");
  for (const auto& [name, counts] : leaves) {
    const auto oldest = survey.oldest_in_queue.find(std::string(name));
    out.sample(oldest == survey.oldest_in_queue.end()
                   ? 0
                   : std::max(sim::seconds(survey.overview.at - oldest->second), 0.0),
               {{"queue", name}});
  }
  const auto counter = [&](std::string_view name, auto member, std::string_view help) {
    out.family(name, "counter", help);
    for (const auto& [queue, counts] : leaves) out.sample(counts.*member, {{"queue", queue}});
  };
  counter("muster_jobs_submitted_total", &Tallies::OfQueue::submitted,
          "Jobs that were accepted, with each element of an array.");
  counter("muster_jobs_started_total", &Tallies::OfQueue::started, "Jobs that started for the first time.");
  counter("muster_jobs_waited_seconds_total", &Tallies::OfQueue::waited,
          "The time from their submission until then.");
  out.family("muster_attempts_ended_total", "counter", "Attempts that ended, by their outcome.");
  for (auto& [queue, counts] : leaves) {
    for (std::uint8_t number = 0; const std::string_view outcome : names_of(format::Tag<Outcome>{}))
      out.sample(counts.attempts[static_cast<Outcome>(number++)], {{"queue", queue}, {"outcome", outcome}});
  }
  out.histogram("muster_wait_seconds", "The time from a job's submission to its first start.", tallies.waits);
}

// Not users', of whom there may be any number.
void write_budgets(Exposition& out, std::span<const BudgetStatus> budgets) {
  std::map<std::string_view, double> most_spent;
  for (const BudgetStatus& budget : budgets) {
    if (budget.user.empty())
      most_spent[budget.queue] = std::max(most_spent[budget.queue], budget.spent / budget.amount);
  }
  if (most_spent.empty()) return;
  out.family("muster_budget_spent_ratio", "gauge",
             "Of the queue's most spent budget, or without a queue the cluster's.");
  for (const auto& [queue, ratio] : most_spent) out.sample(ratio, {{"queue", queue}});
}

void write_kubernetes(Exposition& out, const api::KubernetesStatus& status) {
  out.family("muster_kubernetes_up", "gauge", "Whether pods are being scheduled.")
      .sample(status.trouble.empty() ? 1 : 0);
  out.family("muster_kubernetes_pods_held", "gauge", "Pods that wait and are in no job.")
      .sample(status.pods_held);
  out.family("muster_kubernetes_bindings_total", "counter", "Pods bound.").sample(status.bindings);
  out.family("muster_kubernetes_evictions_total", "counter", "Bound pods evicted.").sample(status.evictions);
}

void write_pools(Exposition& out, std::span<const PoolStatus> pools) {
  out.family("muster_pool_nodes", "gauge", "A pool's nodes that are on, by their phase.");
  for (const PoolStatus& pool : pools) {
    for (const auto& [phase, count] :
         {std::pair("starting", pool.starting), {"up", pool.up}, {"stopping", pool.stopping}})
      out.sample(count, {{"pool", pool.name}, {"phase", phase}});
  }
  out.family("muster_pool_backed_off", "gauge", "Whether it starts nothing for now, after a failure.");
  for (const PoolStatus& pool : pools) out.sample(pool.retry_at ? 1 : 0, {{"pool", pool.name}});
  out.family("muster_pool_node_hours_total", "counter", "Its machines' hours, from creation to deletion.");
  for (const PoolStatus& pool : pools) out.sample(pool.node_hours, {{"pool", pool.name}});
  out.family("muster_pool_reclaims_total", "counter", "Machines that its cloud has taken back.");
  for (const PoolStatus& pool : pools) out.sample(pool.reclaimed, {{"pool", pool.name}});
}

void write_server(Exposition& out, const ServerFigures& server) {
  out.family("muster_build_info", "gauge", "The server's version.").sample(1, {{"version", version()}});
  out.family("muster_epoch", "gauge", "Rises each time that a server starts or takes the lead.")
      .sample(server.epoch);
  out.histogram("muster_decision_seconds", "One turn of deciding, during which no request is served.",
                server.times.turns);
  out.histogram("muster_commit_seconds", "One commit to the store.", server.times.commits);
  out.family("muster_commit_failures_total", "counter", "Commits that failed.")
      .sample(server.times.failed_commits);
  out.family("muster_submissions_put_off_total", "counter",
             "Submissions that were refused since it was full.")
      .sample(server.put_off);
  out.family("muster_requests_total", "counter", "Requests, by their route's operationId.");
  for (const auto& [route, count] : server.tallies.requests)
    out.sample(count, {{"route", route.empty() ? "unknown" : route}});
  out.family("process_resident_memory_bytes", "gauge", "The server's memory.")
      .sample(os::resident_memory().count);
  out.family("process_cpu_seconds_total", "counter", "The server's CPU time.")
      .sample(static_cast<double>(std::clock()) / CLOCKS_PER_SEC);
}

}  // namespace

std::string metrics_text(const Survey& survey, const ServerFigures& server) {
  Exposition out;
  write_gpus(out, survey.overview);
  write_cluster(out, survey);
  write_queue_gpus(out, survey.overview.queues);
  write_queue_jobs(out, survey, server.tallies);
  write_budgets(out, survey.budgets);
  if (!server.pools.empty()) write_pools(out, server.pools);
  write_server(out, server);
  if (server.kubernetes) write_kubernetes(out, *server.kubernetes);
  return out.take();
}

}  // namespace muster::server
