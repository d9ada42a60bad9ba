#include "server/secrets.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "format/units.h"
#include "format/value.h"
#include "model/text.h"
#include "net/crypto.h"
#include "os/clock.h"
#include "os/files.h"
#include "os/process.h"
#include "os/random.h"

namespace muster::server {
namespace {

constexpr std::string_view kQueueOwner = "queue ";
constexpr std::size_t kShortestKey = 32;
constexpr int kCommandsAtOnce = 8;

// So that a row of the store can't be passed off as another's.
std::string label_of(const StoredSecret& secret) { return secret.owner + "/" + secret.name; }

std::unexpected<Error> no_such_secret(const std::string& name, const JobSpec& spec, const User& owner) {
  return fail(
      ErrorCode::kInvalid,
      fmt::format("neither {} nor queue '{}' has a secret {}", owner.name, spec.queue, in_quotes(name)),
      "`muster secret set` stores one");
}

}  // namespace

Secrets::Secrets(net::Loop& loop, const Engine& engine, std::string state,
                 const std::vector<StoredSecret>& stored)
    : loop_(loop), engine_(engine), state_(std::move(state)) {
  for (const StoredSecret& secret : stored) take(secret);
}

std::string Secrets::owner_of(Uid user) { return fmt::format("user {}", std::to_underlying(user)); }
std::string Secrets::owner_of(const std::string& queue) { return std::string(kQueueOwner) + queue; }

std::string Secrets::queue_of(const StoredSecret& secret) {
  return secret.owner.starts_with(kQueueOwner) ? secret.owner.substr(kQueueOwner.size()) : "";
}

Result<std::string> Secrets::key(bool may_make) const {
  const bool is_named = !config().key_file.empty();
  const std::string file = is_named ? config().key_file : state_ + "/secrets.key";
  if (!is_named && !os::exists(file)) {
    if (!engine_.cluster().config().database.empty()) {
      return fail(ErrorCode::kConflict, "servers that share a database need one key for secrets",
                  "an administrator can put `openssl rand -hex 32` in a file on each, and name it as "
                  "`secrets.key_file`");
    }
    if (may_make) MUSTER_TRY(os::replace_private_file(file, os::random_hex(32) + "\n"));
  }
  const Result<std::string> text = os::read_file(file);
  if (!text)
    return fail(ErrorCode::kConflict, "the key for secrets is missing: " + text.error().message,
                "a backup does not hold it");
  std::string key(format::trimmed(format::plain_text(*text)));
  if (key.size() >= kShortestKey) return key;
  return fail(ErrorCode::kConflict,
              fmt::format("the key in '{}' has fewer than {} letters", file, kShortestKey),
              "`openssl rand -hex 32` makes one");
}

Result<StoredSecret> Secrets::seal(const std::string& owner, const std::string& name, std::string value) {
  if (value.empty()) return fail(ErrorCode::kInvalid, "the secret is empty");
  if (value.size() > limits::kSecretBytes)
    return fail(ErrorCode::kTooLarge, fmt::format("a secret may have up to {} bytes", limits::kSecretBytes));
  const auto held =
      std::distance(secrets_.lower_bound({owner, ""}), secrets_.lower_bound({owner + '\0', ""}));
  if (std::cmp_greater_equal(held, limits::kSecretsOfAnOwner) && !secrets_.contains({owner, name}))
    return fail(ErrorCode::kTooLarge,
                fmt::format("a user or a queue may have up to {} secrets", limits::kSecretsOfAnOwner));
  const Result<std::string> sealing_key = key(/*may_make=*/true);
  MUSTER_TRY(sealing_key);
  StoredSecret secret{.owner = owner, .name = name, .set_at = os::now()};
  secret.sealed = net::seal(*sealing_key, label_of(secret), std::move(value));
  return secret;
}

void Secrets::take(const StoredSecret& secret) {
  secrets_.erase({secret.owner, secret.name});
  if (!secret.sealed.empty()) secrets_.emplace(std::pair(secret.owner, secret.name), secret);
}

const StoredSecret* Secrets::find(const std::string& name, const JobSpec& spec, const User& owner) const {
  auto found = secrets_.find({owner_of(owner.uid), name});
  for (const Queue* queue = engine_.cluster().policy().find_queue(spec.queue);
       queue != nullptr && found == secrets_.end(); queue = queue->parent)
    found = secrets_.find({owner_of(queue->name()), name});
  return found == secrets_.end() ? nullptr : &found->second;
}

Result<> Secrets::check_are_there(const JobSpec& spec, const User& owner) const {
  for (const std::string& name : spec.secret_names()) {
    if (config().command.words.empty() && find(name, spec, owner) == nullptr)
      return no_such_secret(name, spec, owner);
  }
  return {};
}

Result<> Secrets::open_stored(const Job& job, Fetch& fetch) const {
  MUSTER_TRY(check_are_there(*job.spec, job.owner));
  for (const std::string& name : job.spec->secret_names()) {
    const StoredSecret* secret = find(name, *job.spec, job.owner);
    if (secret == nullptr) {
      fetch.missing.push_back(name);
      continue;
    }
    const Result<std::string> sealing_key = key(/*may_make=*/false);
    MUSTER_TRY(sealing_key);
    std::optional<std::string> value = net::unseal(*sealing_key, label_of(*secret), secret->sealed);
    if (!value)
      return fail(ErrorCode::kConflict, fmt::format("secret '{}' was stored under another key", name),
                  "set it again");
    fetch.values[name] = std::move(*value);
  }
  return {};
}

void Secrets::fetch(const Job& job, Done done) {
  const std::pair attempt(job.id, job.attempts.size());
  if (!fetches_.empty() && fetches_.back().attempt == attempt) {
    fetches_.back().waiters.push_back(std::move(done));
    return;
  }
  Fetches fresh(1);
  Fetch& fetch = fresh.front();
  if (const Result<> opened = open_stored(job, fetch); !opened || fetch.missing.empty()) {
    done(opened ? Result<Values>(std::move(fetch.values)) : std::unexpected(opened.error()));
    return;
  }
  fetch.attempt = attempt;
  fetch.about = {{"MUSTER_JOB_ID", to_text(job.id)},
                 {"MUSTER_JOB_USER", job.owner.name},
                 {"MUSTER_QUEUE", job.spec->queue}};
  fetch.waiters.push_back(std::move(done));
  fetches_.splice(fetches_.end(), fresh);
  start_commands();
}

void Secrets::start_commands() {
  auto fetch = fetches_.begin();
  for (int running = 0; running < kCommandsAtOnce && fetch != fetches_.end(); ++running, ++fetch) {
    if (!fetch->command) run_command(fetch);
  }
}

void Secrets::run_command(Fetches::iterator fetch) {
  net::Script::Call call{.words = config().command.words,
                         .env = fetch->about,
                         .timeout = config().timeout,
                         .longest_answer = limits::kSecretBytes};
  call.env["MUSTER_SECRET"] = fetch->missing.back();
  call.env.merge(os::environment());
  fetch->command.emplace(loop_, call, [this, fetch](net::Script::Outcome outcome) {
    const std::string name = fetch->missing.back();
    fetch->missing.pop_back();
    if (outcome.answer.ends_with('\n')) outcome.answer.pop_back();
    const bool has_it = outcome.succeeded && !outcome.answer.empty();
    fetch->values[name] = std::move(outcome.answer);
    if (has_it && !fetch->missing.empty()) {
      run_command(fetch);
      return;
    }
    // What it has said may hold a secret, so that goes nowhere.
    Result<Values> values = std::move(fetch->values);
    if (!has_it)
      values =
          fail(ErrorCode::kNotFound, fmt::format("the site's command did not give the secret '{}'", name));
    std::vector<Done> waiters = std::move(fetch->waiters);
    fetches_.erase(fetch);
    for (Done& waiter : waiters) waiter(values);
    start_commands();
  });
}

}  // namespace muster::server
