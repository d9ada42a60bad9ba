#pragma once

#include <map>
#include <set>
#include <string>

#include "kube/herald.h"
#include "kube/launch.h"
#include "kube/scene.h"
#include "kube/shields.h"
#include "kube/volumes.h"

namespace muster::kube {

// Carries out the core's attempts: binds their pods, evicts those that are to stop, and reports their ends.
// It looks at an attempt as it stands and takes the next step, so it goes on alike after any interruption. It
// acts only on what is durable.
class Launcher {
 public:
  struct Counts {
    std::int64_t bindings = 0;
    std::int64_t evictions = 0;
  };

  Launcher(Scene& scene, Herald& herald, Shields& shields);

  void note_job(JobId job) { agenda_.add(job); }
  void note_storage();
  // Its end is durable.
  void conclude(const Job& job);

  // Returns when to call it again. Answers wake it too.
  Instant work(Instant now);
  [[nodiscard]] const Counts& counts() const { return counts_; }

 private:
  void advance(const Job& job, Instant now);
  [[nodiscard]] Launch& launch_for(const Job& job);
  void forget(JobId job);
  void bind_all(const Job& job, Launch& launch, Instant now);
  [[nodiscard]] Result<bool> prepare(const Job& job, Launch& launch, std::span<const int> ranks, Instant now);
  void wind_up(const Job& job, Launch& launch, Instant now);
  void evict_all(const Job& job, Launch& launch, Instant now);
  void stop_latecomers(const Job& job);
  [[nodiscard]] bool may_ask(JobId job, const Launch::Member& member, Instant now);

  void bind(const Job& job, int rank, Launch::Member& member);
  void take_binding(JobId job, Launch& launch, Launch::Member& member, const std::string& node,
                    const Answer& answer);
  void evict(const Job& job, int rank, Launch::Member& member);
  void take_eviction(JobId job, Launch& launch, Launch::Member& member, Duration grace, const Answer& answer);
  template <class Then>
  void ask(const Job& job, int rank, Request request, Then then);
  void evict_doomed(Instant now);

  Scene& scene_;
  Herald& herald_;
  Shields& shields_;
  VolumeBinder volumes_;
  Agenda<JobId> agenda_;
  Agenda<std::string> doomed_;
  std::unordered_map<JobId, Launch> launches_;
  std::set<JobId> awaiting_volumes_;
  Counts counts_;
};

}  // namespace muster::kube
