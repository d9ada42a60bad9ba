// For those who watch the cluster: people, Prometheus and load balancers.
#include "os/clock.h"
#include "server/metrics.h"
#include "server/routes.h"
#include "server/survey.h"
#include "server/surveyor.h"

namespace muster::server {
namespace {

constexpr const char* kMetricsType = "text/plain; version=0.0.4; charset=utf-8";

api::Waiter waiter_of(const Services& services, const Job& job) {
  api::Job view = services.jobs.view_of(job);
  // Of an array that has begun, it is the element whose turn is next that has a reason.
  if (job.array && !view.reason && job.array->next_position > 0) {
    const JobPtr next = services.engine.durable().find(element_id(job, job.array->next_position - 1));
    if (next) view.reason = services.jobs.view_of(*next).reason;
  }
  return {.job = view.ref,
          .count = view.array ? view.array->pending : 1,
          .name = view.name,
          .user = view.user,
          .queue = view.queue,
          .gpus = view.gpus,
          .since = waiting_since(job),
          .reason = view.reason};
}

Result<> overview(Services& services, const Call& call) {
  services.surveyor.survey([&services, call](const std::shared_ptr<const Survey>& survey) {
    constexpr std::size_t kWaiters = 10;
    api::Overview view = survey->overview;
    view.waits = services.tallies.recent_waits(os::now());
    const Sight sight = services.standing(call).sight();
    std::erase_if(view.attention, [&](const api::Attention& item) {
      using enum api::Trouble;
      return !sight.is_unlimited && (item.kind == kStalledJobs || item.kind == kDoomedJobs ||
                                     item.kind == kIdleJobs || item.kind == kBudgets);
    });
    for (const JobPtr& then : survey->longest_waiting) {
      // The survey may be older than its start, or its end.
      const JobPtr job = services.engine.durable().find(then->id);
      if (!job || job->ended() || job->live_attempt() != nullptr || !sight.takes_in(*job)) continue;
      view.longest_waiting.push_back(waiter_of(services, *job));
      if (view.longest_waiting.size() == kWaiters) break;
    }
    services.surveyor.worker().run(
        [view = std::move(view)] { return format::to_json(view, format::JsonWriter::Style::kPublic); },
        [call](const std::string& json) { call.reply_json(json); });
  });
  return {};
}

Result<> metrics(Services& services, const Call& call) {
  services.surveyor.survey([&services, call](std::shared_ptr<const Survey> survey) {
    ServerFigures figures{.tallies = services.tallies,
                          .times = services.engine.times(),
                          .epoch = services.epoch,
                          .put_off = services.headroom.refusals(),
                          .kubernetes = services.kubernetes(),
                          .pools = services.engine.cluster().pools(survey->overview.at)};
    services.surveyor.worker().run(
        [survey = std::move(survey), figures = std::move(figures)] { return metrics_text(*survey, figures); },
        [call](const std::string& text) {
          call.exchange->respond(200, text, {{"Content-Type", kMetricsType}});
        });
  });
  return {};
}

Result<> health(Services&, const Call& call) {
  call.reply_ok();
  return {};
}

// The cause may name the database, and anyone can ask.
Result<> readiness(Services& services, const Call& call) {
  if (!services.engine.writable())
    return fail(ErrorCode::kUnavailable, "this server accepts no changes", "`muster status` says why");
  call.reply_ok();
  return {};
}

}  // namespace

std::vector<Route> watch_routes() {
  return {
      {.method = "GET",
       .path = "/v1/overview",
       .name = "getOverview",
       .summary = "Sum up GPUs, jobs and waits, and say what needs attention.",
       .output = form<api::Overview>(),
       .handle = overview},
      {.method = "GET",
       .path = "/metrics",
       .name = "getMetrics",
       .summary = "Give metrics in Prometheus's text format.",
       .media_type = kMetricsType,
       .handle = metrics},
      {.method = "GET",
       .path = "/healthz",
       .name = "checkHealth",
       .summary = "Answer, if the server is alive.",
       .access = Access::kAnyone,
       .media_type = "text/plain",
       .handle = health},
      {.method = "GET",
       .path = "/readyz",
       .name = "checkReadiness",
       .summary = "Answer with 503 unless this server leads and accepts changes.",
       .access = Access::kAnyone,
       .media_type = "text/plain",
       .handle = readiness},
  };
}

}  // namespace muster::server
