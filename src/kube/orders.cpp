#include "kube/orders.h"

#include <fmt/core.h>

#include <algorithm>

#include "kube/annotations.h"
#include "model/text.h"

namespace muster::kube {

Request binding_of(const PodInfo& pod, const std::string& node, JobId job) {
  return {
      .method = "POST",
      .path = path_of(pod.space, "pods", pod.name) + "/binding",
      .body = fmt::format(
          R"({{"apiVersion":"v1","kind":"Binding","metadata":{{"name":{},"uid":{},"annotations":{{"{}":"{}"}}}},)"
          R"("target":{{"kind":"Node","name":{}}}}})",
          quoted(pod.name), quoted(pod.uid), kJobAnnotation, to_text(job), quoted(node))};
}

// A grace of 0 would remove the pod's record without waiting for its containers.
Request eviction_of(const PodInfo& pod, Duration grace) {
  const std::int64_t seconds =
      std::max<std::int64_t>(std::min(grace, pod.wishes ? pod.wishes->grace : grace) / 1s, 1);
  return {.method = "POST",
          .path = path_of(pod.space, "pods", pod.name) + "/eviction",
          .body = fmt::format(
              R"({{"apiVersion":"policy/v1","kind":"Eviction","metadata":{{"name":{},"namespace":{}}},)"
              R"("deleteOptions":{{"gracePeriodSeconds":{},"preconditions":{{"uid":{}}}}}}})",
              quoted(pod.name), quoted(pod.space), seconds, quoted(pod.uid))};
}

bool is_moot(const Answer& answer) { return answer.status == 404 || answer.status == 409; }

Event eviction_event(const PodInfo& pod, const Job& job) {
  const Attempt& attempt = job.attempts.back();
  std::string why = job.why_ended();
  if (attempt.displaced) why = attempt.displaced->text;
  if (attempt.stop->outcome == Outcome::kTimeout)
    why = "it has reached its time limit of " + to_text(job.spec->time.value_or(0s));
  if (attempt.last_word) why = "its gang has completed";
  if (attempt.failed_rank)
    why = fmt::format("its gang has lost pod {}: {}", job.spec->pods.members[*attempt.failed_rank].name,
                      attempt.deciding_task().end->message);
  return event_for(pod, /*is_warning=*/true, attempt.displaced ? "Preempted" : "Evicted",
                   fmt::format("job {} is stopped: {}", to_text(job.id), why));
}

}  // namespace muster::kube
