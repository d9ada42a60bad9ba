#include "client/waiting.h"

#include "client/feeds.h"
#include "os/process.h"
#include "os/random.h"

namespace muster::client {
namespace {

// For a POST that is harmless to repeat.
template <class Answer>
Result<Answer> post_until_answered(Client& client, const std::string& target, const std::string& body) {
  // A job's own commands know that there is a server, even if it is away just now.
  if (!os::variable("MUSTER_JOB_ID").empty()) client.note_reached();
  while (true) {
    Result<Answer> answer = client.call<Answer>("POST", target, body);
    if (answer || !client.worth_retrying(answer.error())) return answer;
  }
}

}  // namespace

Result<api::Job> await_job(Client& client, api::Job job,
                           const std::function<bool(const api::Job&)>& is_reached) {
  if (is_reached(job) || job.ended()) return job;
  std::optional<Result<api::Job>> result;
  const auto conclude = [&](Result<api::Job> outcome) {
    if (!result) result = std::move(outcome);
    client.loop().stop();
  };
  const JobFeed feed(client, {job.ref},
                     {.on_job =
                          [&](const api::Job& latest) {
                            if (is_reached(latest) || latest.ended()) conclude(latest);
                          },
                      .on_outage = [](const Error&) {},
                      .on_failure = [&](const Error& why) { conclude(std::unexpected(why)); }});
  while (!result) client.loop().run();
  return std::move(*result);
}

Result<api::StartedStep> start_step(Client& client, const JobRef& job, StepRequest request,
                                    const std::function<void(const Error&)>& on_wait) {
  const std::string target = Client::job_path(job) + "/steps";
  const bool may_wait = std::exchange(request.wait, false);
  request.key = os::random_hex(8);
  Result<api::StartedStep> step = post_until_answered<api::StartedStep>(client, target, body_of(request));
  if (step || !may_wait || step.error().code != ErrorCode::kConflict) return step;
  on_wait(step.error());
  request.wait = true;
  return post_until_answered<api::StartedStep>(client, target, body_of(request));
}

Result<api::Job> finish_allocation(Client& client, JobId job, const TaskEnd& end) {
  return post_until_answered<api::Job>(client, Client::job_path({.id = job}) + "/finish", body_of(end));
}

Result<api::Job> end_step(Client& client, const api::StartedStep& step, const TaskEnd& end, Then then) {
  const api::StepEnd told{.step = step.step.number,
                          .attempt = static_cast<int>(step.job.attempts.size()),
                          .end = end,
                          .finish_job = then == Then::kJobEnds};
  return post_until_answered<api::Job>(client, Client::job_path({.id = step.job.id}) + "/steps/end",
                                       body_of(told));
}

}  // namespace muster::client
