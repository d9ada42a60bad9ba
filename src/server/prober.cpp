#include "server/prober.h"

#include <algorithm>
#include <utility>

#include "control/workflows.h"
#include "format/exposition.h"
#include "os/clock.h"
#include "server/port_call.h"

namespace muster::server {

// Of one attempt of one replica.
class Prober::Watch {
 public:
  Watch(Prober& prober, const Service& service, const Replica& replica, const Attempt& attempt)
      : prober_(prober),
        service_(service.name),
        task_{.job = replica.job, .attempt = replica.attempt},
        tasks_(attempt.tasks),
        port_(attempt.ports.front()),
        check_(service.spec_of(replica).ready),
        autoscale_(service.active().spec.autoscale),
        told_{.is_ready = replica.is_ready, .trouble = replica.trouble},
        pause_(prober.loop_) {
    pause_.after(0s, [this] { check(); });
  }

  void scale_by(const std::optional<Autoscale>& rule) {
    autoscale_ = rule;
    if (!rule) lack_of_load_.clear();
  }
  [[nodiscard]] std::optional<double> load() const { return told_.is_ready ? load_ : std::nullopt; }

 private:
  void ask(const std::string& path, PortCall::Done done) {
    call_.emplace(prober_.loop_, prober_.agents_,
                  PortCall::Request{tasks_.front().node, port_, path, check_.timeout}, std::move(done));
  }

  void rest() {
    pause_.after(check_.every, [this] { check(); });
  }

  void check() {
    ask(check_.path, [this](const Result<std::string>& answer) {
      failures_ = answer ? 0 : std::min(failures_ + 1, check_.failures);
      if (answer || !told_.is_ready || (failures_ == check_.failures && !may_be_our_fault()))
        tell({.is_ready = answer.has_value(), .trouble = answer ? lack_of_load_ : answer.error().message});
      answer&& autoscale_ ? measure() : rest();
    });
  }

  // A server that is cut off from its nodes must not take all replicas out of service.
  [[nodiscard]] bool may_be_our_fault() const {
    return prober_.engine_.cluster().may_be_cut_off(tasks_.front().node);
  }

  void tell(Readiness found) {
    if (found.is_ready == told_.is_ready && found.trouble == told_.trouble) return;
    told_ = std::move(found);
    prober_.engine_.change().note_readiness(task_, told_, os::now());
  }

  void measure() {
    if (autoscale_->metric.empty()) {
      note_load(gpu_load());
      return;
    }
    ask(autoscale_->path, [this, metric = autoscale_->metric](const Result<std::string>& text) {
      note_load(text ? format::sum_of_metric(*text, metric) : std::nullopt);
    });
  }

  [[nodiscard]] std::string source_of_load() const {
    return autoscale_->metric.empty() ? "its GPUs, which give no readings"
                                      : "'" + autoscale_->metric + "', which is not at " + autoscale_->path;
  }

  void note_load(std::optional<double> load) {
    load_ = load;
    lack_of_load_ = load || !autoscale_ ? "" : "it can't be scaled by " + source_of_load();
    prober_.tell_of_load(service_, check_.every);
    rest();
  }

  [[nodiscard]] std::optional<double> gpu_load() const {
    double sum = 0;
    int count = 0;
    for (const Task& task : tasks_) {
      const NodePtr node = prober_.engine_.cluster().find_node(task.node);
      for (const GpuReading& reading :
           node ? prober_.agents_.readings(task.node) : std::span<const GpuReading>()) {
        const std::vector<GpuCard>& cards = node->hardware.cards.get();
        const auto card = std::ranges::find(cards, reading.uuid, &GpuCard::uuid);
        if (card == cards.end() || !reading.utilization ||
            !task.gpus.contains(static_cast<int>(card - cards.begin())))
          continue;
        sum += *reading.utilization;
        ++count;
      }
    }
    return count == 0 ? std::nullopt : std::optional(sum / count);
  }

  Prober& prober_;
  std::string service_;
  TaskId task_;
  std::vector<Task> tasks_;
  int port_;
  ReadinessCheck check_;
  std::optional<Autoscale> autoscale_;
  Readiness told_;
  int failures_ = 0;
  std::optional<double> load_;
  std::string lack_of_load_;
  net::Timer pause_;
  std::optional<PortCall> call_;
};

Prober::Prober(net::Loop& loop, Engine& engine, Agents& agents)
    : loop_(loop), engine_(engine), agents_(agents) {
  start_over();
}

Prober::~Prober() = default;

void Prober::start_over() {
  services_.clear();
  for (const auto& [name, service] : engine_.cluster().workflows().services) follow(service);
}

void Prober::follow(const Changes& changes) {
  for (const ServicePtr& service : changes.workflows.services) follow(*service);
  for (const std::string& name : changes.removed_services) services_.erase(name);
}

void Prober::follow(const Service& service) {
  auto& watches = services_[service.name].of_replicas;
  auto before = std::exchange(watches, {});
  for (const Replica& replica : service.replicas) {
    if (replica.attempt == 0 || replica.retire_at) continue;
    const TaskId task{.job = replica.job, .attempt = replica.attempt};
    if (auto known = before.extract(task)) {
      watches.insert(std::move(known)).position->second->scale_by(service.active().spec.autoscale);
    } else if (const JobPtr job = engine_.durable().find(replica.job);
               job && job->find_task(task) != nullptr) {
      watches.emplace(task,
                      std::make_unique<Watch>(*this, service, replica, job->attempts[task.attempt - 1]));
    }
  }
}

void Prober::tell_of_load(const std::string& service, Duration at_most_every) {
  Watches& watches = services_.at(service);
  const Instant now = os::now();
  if (now >= watches.load_told && now < watches.load_told + at_most_every) return;
  double sum = 0;
  int count = 0;
  for (const auto& [task, watch] : watches.of_replicas) {
    sum += watch->load().value_or(0);
    count += watch->load() ? 1 : 0;
  }
  if (count == 0) return;
  watches.load_told = now;
  engine_.change().note_load(service, sum / count, now);
}

}  // namespace muster::server
