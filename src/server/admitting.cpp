#include "server/admitting.h"

#include <fmt/core.h>

#include "model/admission_rules.h"
#include "model/text.h"
#include "os/clock.h"

namespace muster::server {
namespace {

Result<> check_code_is_there(Services& services, const JobSpec& spec, const User& owner) {
  if (spec.staging.code.empty()) return {};
  MUSTER_TRY(validate(spec.staging));
  const Result<bool> is_there = services.jobs.store().has_archive(owner.uid, spec.staging.code);
  MUSTER_TRY(is_there);
  if (*is_there) return {};
  return fail(ErrorCode::kInvalid, fmt::format("{} has sent no code with that digest", owner.name),
              "send it to POST /v1/code first");
}

Result<> admit_from(Services& services, const Call& call, const std::shared_ptr<std::vector<JobSpec>>& left,
                    const User& owner, const std::function<Result<>()>& then) {
  while (!left->empty()) {
    JobSpec spec = std::move(left->back());
    left->pop_back();
    if (services.security().admission.webhook) {
      return once_admitted(services, call, std::move(spec), owner,
                           [&services, call, left, owner, then](const JobSpec&) {
                             return admit_from(services, call, left, owner, then);
                           });
    }
    MUSTER_TRY(
        once_admitted(services, call, std::move(spec), owner, [](const JobSpec&) { return Result<>(); }));
  }
  return then();
}

}  // namespace

Result<std::optional<JobId>> submitted_before(Services& services, Uid owner, const std::string& key) {
  if (key.empty()) return std::nullopt;
  if (key.size() > limits::kNameBytes) {
    return fail(ErrorCode::kTooLarge,
                fmt::format("Idempotency-Key may have up to {} bytes", limits::kNameBytes));
  }
  return services.retry_keys.find(owner, key, services.jobs.store());
}

void remember_key(Services& services, Uid owner, const std::string& key, JobId id) {
  if (key.empty()) return;
  services.engine.batch().retry_keys.emplace(id, key);
  services.retry_keys.add(owner, key, id);
  services.engine.when_durable(
      [&services, owner, key](const Result<>&) { services.retry_keys.settle(owner, key); });
}

Result<> permit(Services& services, const Call& call, JobSpec& spec) {
  const Standing standing = services.standing(call);
  const Result<const Queue*> leaf = standing.leaf_for(spec.queue);
  MUSTER_TRY(leaf);
  MUSTER_TRY(standing.check_may_submit(**leaf, spec.priority));
  spec.queue = (*leaf)->name();
  return {};
}

Result<std::vector<JobSpec>> permit(Services& services, const Call& call, PipelineSpec& spec) {
  MUSTER_TRY(graph_of(spec));
  std::vector<JobSpec> jobs;
  for (PipelineJob& job : spec.jobs) {
    if (const Result<> allowed = permit(services, call, job.spec); !allowed) {
      const Error& error = allowed.error();
      return fail(error.code, fmt::format("job {}: {}", in_quotes(job.label()), error.message), error.hint);
    }
    jobs.push_back(job.spec);
  }
  return jobs;
}

Result<> once_admitted(Services& services, const Call& call, JobSpec spec, const User& owner,
                       const std::function<Result<>(JobSpec)>& then) {
  if (!spec.secrets.empty() || !spec.secret_files.empty()) {
    MUSTER_TRY(validate(spec));
    MUSTER_TRY(services.secrets.check_are_there(spec, owner));
  }
  MUSTER_TRY(check_code_is_there(services, spec, owner));
  if (!services.security().admission.webhook) return then(std::move(spec));

  // The engine sees what would run.
  const Policy& policy = services.engine.cluster().policy();
  const Result<const Queue*> leaf = policy.leaf_for(spec.queue, owner);
  MUSTER_TRY(leaf);
  PolicyQuestion question{.action = std::string(call.action),
                          .by = call.caller.actor.user.name,
                          .user = owner.name,
                          .groups = owner.groups.get(),
                          .job = spec};
  MUSTER_TRY(validate(spec));
  MUSTER_TRY(apply_rules(policy, question.job, owner, **leaf));
  question.job.env = {};
  return services.gatekeeper.ask(question,
                                 [&services, call, spec = std::move(spec), then](Result<> verdict) mutable {
                                   if (verdict) verdict = services.engine.writable();
                                   if (verdict) verdict = then(std::move(spec));
                                   if (!verdict) call.refuse(verdict.error());
                                 });
}

Result<> once_all_admitted(Services& services, const Call& call, std::vector<JobSpec> specs,
                           const User& owner, const std::function<Result<>()>& then) {
  return admit_from(services, call, std::make_shared<std::vector<JobSpec>>(std::move(specs)), owner, then);
}

}  // namespace muster::server
