#include "server/courier.h"

#include <fmt/core.h>

#include <algorithm>

#include "net/crypto.h"
#include "os/log.h"

namespace muster::server {
namespace {

constexpr Duration kLongestPause = 30s;

Result<api::Job> job_in(const Result<std::string>& body, const std::string& cluster) {
  MUSTER_TRY(body);
  Result<api::Job> job = format::from_json<api::Job>(*body);
  if (!job)
    return fail(ErrorCode::kUnavailable, fmt::format("cluster {} gave an answer that is no job", cluster));
  job->cluster = cluster;
  return job;
}

// These come before a peer looks for the key, and so say nothing of an earlier try.
bool is_conclusive(const Error& refusal) {
  return refusal.code == ErrorCode::kInvalid || refusal.code == ErrorCode::kNeverFits ||
         refusal.code == ErrorCode::kTooLarge || refusal.code == ErrorCode::kConflict;
}

api::UndeliveredJob view_of(const Dispatch& dispatch, const std::string& trouble) {
  return {.user = dispatch.owner.name,
          .name = dispatch.spec->name,
          .since = dispatch.made,
          .trouble = trouble,
          .is_refused = dispatch.refusal.has_value()};
}

}  // namespace

Courier::Courier(net::Loop& loop, Engine& engine, Peers& peers, store::Store& store)
    : loop_(loop), engine_(engine), peers_(peers), store_(store) {
  start_over();
}

void Courier::start_over() {
  Result<std::vector<Dispatch>> open = store_.open_dispatches();
  if (!open) os::warn("can't read the jobs that are on their way to peers: {}", to_text(open.error()));
  for (Dispatch& dispatch : std::move(open).value_or(std::vector<Dispatch>())) {
    const Key key(dispatch.owner.uid, dispatch.key);
    const auto [errand, is_new] = errands_.try_emplace(key, loop_);
    if (!is_new) continue;
    errand->second.dispatch = std::move(dispatch);
    errand->second.may_have_arrived = true;
    errand->second.retry.after(0s, [this, key] { try_now(key); });
  }
}

Result<> Courier::send(Dispatch dispatch, Done done) {
  MUSTER_TRY(engine_.writable());
  const Key key(dispatch.owner.uid, dispatch.key);
  if (std::ranges::count(errands_, key.first, [](const auto& each) { return each.first.first; }) >=
      std::int64_t{limits::kUndeliveredJobs})
    return fail(ErrorCode::kConflict,
                fmt::format("{} has {} jobs that peers have yet to confirm, which is the limit",
                            dispatch.owner.name, limits::kUndeliveredJobs),
                "`muster clusters` shows them");
  Errand& errand = errands_.try_emplace(key, loop_).first->second;
  errand.dispatch = engine_.batch().dispatches.emplace_back(std::move(dispatch));
  errand.submitter = std::move(done);
  engine_.when_durable([this, key](const Result<>& durable) {
    if (durable) {
      try_now(key);
      return;
    }
    // Whether it is on record is not known, so it must not go elsewhere.
    const auto dropped = errands_.extract(key);
    const Result<api::Job> failure =
        fail(ErrorCode::kUnavailable, durable.error().message, durable.error().hint);
    dropped.mapped().submitter(failure);
    for (const Done& repeater : dropped.mapped().repeaters) repeater(failure);
  });
  return {};
}

Result<bool> Courier::repeat(const User& owner, const std::string& key, Done done) {
  if (const auto open = errands_.find({owner.uid, key}); open != errands_.end()) {
    open->second.repeaters.push_back(std::move(done));
    if (!open->second.is_under_way) try_now(open->first);
    return true;
  }
  const Result<std::optional<Dispatch>> stored = store_.find_dispatch(owner.uid, key);
  MUSTER_TRY(stored);
  if (!*stored) return false;
  const Dispatch& dispatch = **stored;
  if (dispatch.refusal) return std::unexpected(*dispatch.refusal);
  if (!dispatch.job)
    return fail(ErrorCode::kUnavailable, "the job is on its way to cluster " + dispatch.cluster);
  const api::Job outline{.id = *dispatch.job, .ref = {.id = *dispatch.job}, .cluster = dispatch.cluster};
  peers_.ask(dispatch.cluster, owner.name, {.method = "GET", .target = "/v1/jobs/" + to_text(*dispatch.job)},
             Peers::IfAway::kGiveUp, [outline, done = std::move(done)](const Peers::Answer& answer) {
               done(job_in(answer.body, outline.cluster).value_or(outline));
             });
  return true;
}

std::vector<api::UndeliveredJob> Courier::undelivered(const std::string& peer,
                                                      std::optional<Uid> owner) const {
  std::vector<api::UndeliveredJob> jobs;
  const auto add = [&](const Dispatch& dispatch, const std::string& trouble) {
    if (dispatch.cluster == peer && owner.value_or(dispatch.owner.uid) == dispatch.owner.uid)
      jobs.push_back(view_of(dispatch, trouble));
  };
  for (const auto& [key, errand] : errands_) {
    if (errand.may_have_arrived) add(errand.dispatch, errand.trouble);
  }
  for (const Dispatch& dispatch : refused_late_) add(dispatch, dispatch.refusal->message);
  return jobs;
}

std::vector<api::UndeliveredJob> Courier::withdraw(const std::string& peer, Uid owner) {
  const auto is_meant = [&](const Dispatch& each) { return each.cluster == peer && each.owner.uid == owner; };
  std::vector<api::UndeliveredJob> jobs;
  for (auto& [key, errand] : errands_) {
    if (!is_meant(errand.dispatch) || errand.submitter) continue;
    jobs.push_back(view_of(errand.dispatch, errand.trouble));
    errand.is_withdrawn = true;
    if (!errand.is_under_way) try_now(key);
  }
  std::erase_if(refused_late_, is_meant);
  return jobs;
}

// Its code goes ahead of it.
void Courier::try_now(const Key& key) {
  Errand& errand = errands_.at(key);
  errand.is_under_way = true;
  errand.retry.cancel();
  const Dispatch& dispatch = errand.dispatch;
  if (errand.is_withdrawn || !peers_.check_known(dispatch.cluster)) {
    const char* why = errand.is_withdrawn ? "it was withdrawn" : "that is no longer a peer";
    settle(key, fail(ErrorCode::kConflict,
                     fmt::format("cluster {} may or may not have the job, but {}", dispatch.cluster, why)));
    return;
  }
  const std::string& digest = dispatch.spec->staging.code;
  const std::optional<std::string> archive =
      digest.empty() ? std::nullopt : store_.find_archive(key.first, digest).value_or(std::nullopt);
  if (!archive) {
    send_job(key);
    return;
  }
  peers_.ask(dispatch.cluster, dispatch.owner.name,
             {.method = "POST",
              .target = "/v1/code",
              .headers = {{"Content-Type", "application/gzip"}},
              .body = *archive},
             Peers::IfAway::kTry, [this, key](const Peers::Answer& answer) {
               // If it may have the job already, only the job's own key can tell.
               answer.body || (errands_.at(key).may_have_arrived && is_conclusive(answer.body.error()))
                   ? send_job(key)
                   : take(key, std::unexpected(answer.body.error()), false);
             });
}

void Courier::send_job(const Key& key) {
  const Dispatch& dispatch = errands_.at(key).dispatch;
  const std::string own_key = net::sha256(fmt::format("{} {} {}", std::to_underlying(key.first),
                                                      dispatch.made.time_since_epoch().count(), key.second));
  peers_.ask(dispatch.cluster, dispatch.owner.name,
             {.method = "POST",
              .target = "/v1/jobs",
              .headers = {{"Content-Type", "application/json"}, {"Idempotency-Key", own_key}},
              .body = format::to_json(*dispatch.spec, format::JsonWriter::Style::kExact)},
             Peers::IfAway::kTry, [this, key, cluster = dispatch.cluster](const Peers::Answer& answer) {
               take(key, job_in(answer.body, cluster), answer.may_have_acted || answer.body.has_value());
             });
}

void Courier::note_late_refusal(Dispatch dispatch, const Error& why) {
  os::warn("a job of {} was refused in the end: {}", dispatch.owner.name, why.message);
  dispatch.spec = JobSpec{.name = dispatch.spec->name};
  dispatch.refusal = why;
  refused_late_.push_back(std::move(dispatch));
  if (refused_late_.size() > limits::kUndeliveredJobs) refused_late_.pop_front();
}

void Courier::take(const Key& key, const Result<api::Job>& job, bool may_have_acted) {
  Errand& errand = errands_.at(key);
  errand.may_have_arrived |= may_have_acted;
  if (job || (!may_have_acted && is_conclusive(job.error()))) {
    settle(key, job);
  } else if (errand.may_have_arrived) {
    try_later(key, job.error());
  } else {
    Error refusal = job.error();
    if (refusal.code == ErrorCode::kUnavailable)
      refusal = {.code = ErrorCode::kConflict, .message = refusal.message, .hint = "nothing was submitted"};
    settle(key, std::unexpected(refusal));
  }
}

void Courier::settle(const Key& key, const Result<api::Job>& job) {
  Dispatch& settled = engine_.batch().dispatches.emplace_back(errands_.at(key).dispatch);
  settled.spec.reset();
  if (job) {
    settled.job = job->id;
  } else {
    settled.refusal = job.error();
  }
  engine_.when_durable([this, key, job](const Result<>& durable) {
    if (!durable) {
      errands_.at(key).may_have_arrived = true;
      try_later(key, durable.error());
      return;
    }
    const auto over = errands_.extract(key);
    const Errand& errand = over.mapped();
    if (errand.submitter) {
      errand.submitter(job);
    } else if (job) {
      os::log("job {} of {} has arrived", job->address(), errand.dispatch.owner.name);
    } else if (!errand.is_withdrawn) {
      note_late_refusal(errand.dispatch, job.error());
    }
    // The submitter may have gone on to another cluster, which a further repeat finds out.
    for (const Done& repeater : errand.repeaters)
      repeater(job || !errand.submitter ? job : fail(ErrorCode::kUnavailable, job.error().message));
  });
}

void Courier::try_later(const Key& key, const Error& why) {
  Errand& errand = errands_.at(key);
  errand.is_under_way = false;
  errand.trouble = why.message;
  errand.retry.after(errand.is_withdrawn ? 1s : errand.pause, [this, key] { try_now(key); });
  errand.pause = std::min(errand.pause * 2, kLongestPause);
  const Result<api::Job> open =
      fail(ErrorCode::kUnavailable,
           fmt::format("the job was given to cluster {}, which has not confirmed it ({})",
                       errand.dispatch.cluster, why.message),
           "don't submit it again: it is sent until that cluster answers, and runs once; `muster clusters` "
           "shows it");
  std::vector<Done> waiting = std::exchange(errand.repeaters, {});
  if (errand.submitter) waiting.push_back(std::exchange(errand.submitter, nullptr));
  for (const Done& done : waiting) done(open);
}

}  // namespace muster::server
