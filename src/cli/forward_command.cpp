#include <fmt/core.h>

#include <csignal>
#include <list>
#include <utility>

#include "cli/commands.h"
#include "cli/job_text.h"
#include "cli/terminal.h"
#include "client/feeds.h"
#include "client/waiting.h"
#include "format/api_workflows.h"
#include "format/units.h"
#include "net/http_client.h"
#include "os/process.h"
#include "protocol/endpoint.h"

namespace muster::cli {
namespace {

using client::Client;

// Until either ends. It reads no more until the last bytes have been taken.
void pump(const net::StreamPtr& from, const net::StreamPtr& to) {
  from->read([from, to](std::string_view bytes) {
    if (bytes.empty()) {
      from->finish();
      to->finish();
    } else {
      to->write(bytes, [from, to] { pump(from, to); });
    }
  });
}

// Each local connection gets one of its own through the server.
class Forwarder {
 public:
  Forwarder(Client& client, const JobRef& job, const api::PortAddress& where)
      : client_(client), target_(Client::job_path(job) + "/port" + client::query_of(where)) {}

  void take(const net::StreamPtr& local) {
    const auto call = calls_.emplace(calls_.end());
    const auto forget = [this, call] { client_.loop().post([this, call] { calls_.erase(call); }); };
    const auto on_upgrade = [this, local, forget](const net::StreamPtr& remote, const std::string& early) {
      last_trouble_.clear();
      if (!early.empty()) local->write(early);
      pump(local, remote);
      pump(remote, local);
      forget();
    };
    const auto on_done = [this, local, forget](Result<net::HttpMessage> answer) {
      const Result<std::string> refusal = client_.interpret(std::move(answer));
      if (!refusal && std::exchange(last_trouble_, refusal.error().message) != refusal.error().message)
        report(refusal.error());
      local->close();
      forget();
    };
    const net::Headers upgrade{{"Connection", "Upgrade"}, {"Upgrade", std::string(protocol::kPortUpgrade)}};
    call->emplace(client_.loop(), client_.endpoint(), client_.request("GET", target_, {}, upgrade), 60s,
                  net::HttpCall::Handlers{.on_upgrade = on_upgrade, .on_done = on_done});
  }

 private:
  Client& client_;
  std::string target_;
  std::list<std::optional<net::HttpCall>> calls_;
  std::string last_trouble_;
};

Result<api::PortAddress> address_in(const Invocation& invocation) {
  api::PortAddress where;
  MUSTER_TRY(invocation.apply_to(where));
  if (invocation.words.size() > 2) return fail(ErrorCode::kInvalid, "forward takes a job and a port");
  if (invocation.words.size() == 1) return where;
  const Result<std::int64_t> port = format::parse_integer(invocation.words[1], 1, UINT16_MAX);
  MUSTER_TRY(port);
  where.port = static_cast<int>(*port);
  return where;
}

Result<api::Job> running_job(Client& client, const std::string& word) {
  const Result<JobRef> ref = format::parse_job_ref(word);
  MUSTER_TRY(ref);
  Result<api::Job> job = client.job(*ref);
  MUSTER_TRY(job);
  if (job->array)
    return fail(ErrorCode::kInvalid, fmt::format("job {} is an array", word), "name one of its elements");
  if (!job->spec) return fail(ErrorCode::kForbidden, fmt::format("job {} belongs to {}", word, job->user));
  if (job->reason) note(fmt::format("job {} is waiting: {}", word, job->reason->text));
  job = client::await_job(client, *job,
                          [](const api::Job& latest) { return latest.state == JobState::kRunning; });
  if (job && job->ended()) return fail(ErrorCode::kConflict, fate_of(*job));
  return job;
}

Result<int> forward(Client& client, const Invocation& invocation) {
  const Result<api::PortAddress> where = address_in(invocation);
  MUSTER_TRY(where);
  const Result<api::Job> job = running_job(client, invocation.words[0]);
  MUSTER_TRY(job);
  const api::Attempt& attempt = job->attempts.back();
  if (!where->port && attempt.ports.empty())
    return fail(ErrorCode::kInvalid, fmt::format("job {} was given no port", to_text(job->ref)),
                "name one, or submit it with --ports 1");

  const Result<std::int64_t> local_port =
      invocation.has("local") ? format::parse_integer(invocation.text("local"), 0, UINT16_MAX) : 0;
  MUSTER_TRY(local_port);
  os::raise_open_file_limit();
  Forwarder forwarder(client, job->ref, *where);
  const Result<net::Listener> listener =
      net::Listener::on_tcp(client.loop(), "127.0.0.1", static_cast<std::uint16_t>(*local_port), nullptr,
                            [&](const net::StreamPtr& local) { forwarder.take(local); });
  if (!listener)
    return fail(listener.error().code, listener.error().message, "choose another port with --local");
  const std::string url = fmt::format("http://127.0.0.1:{}/", listener->port());
  print(
      (invocation.has("json") ? fmt::format(R"({{"url": "{}", "port": {}}})", url, listener->port()) : url) +
      "\n");

  Result<int> status = 0;
  const auto finish = [&](Result<int> result) {
    status = std::move(result);
    client.loop().stop();
  };
  const auto on_job = [&](const api::Job& latest) {
    if (!latest.ended()) return;
    note(fate_of(latest));
    finish(0);
  };
  const net::Signals signals(client.loop(), {SIGINT, SIGTERM}, [&](int) { finish(0); });
  const client::JobFeed feed(client, {job->ref},
                             {.on_job = on_job,
                              .on_outage = [](const Error& why) { note(why.message + "; trying on"); },
                              .on_failure = [&](const Error& why) { finish(std::unexpected(why)); }});
  client.loop().run();
  return status;
}

}  // namespace

Command forward_command() {
  return {.name = "forward",
          .section = "Jobs",
          .summary = "Reach a job's port from this machine",
          .words = Words::kOneOrMore,
          .usage = "JOB [PORT]",
          .flags = {{.name = "local",
                     .value = "PORT",
                     .help = "Listen on this port of 127.0.0.1; default: a free one"},
                    {.name = "rank", .value = "N", .help = "The port is on this rank's node; default: 0"},
                    kJsonFlag,
                    kServerFlag},
          .details =
              "Waits for the job to start, prints the local address, and goes on until the job ends. Without "
              "PORT it is the "
              "one that the job was given. Other users of this machine can connect too, so keep a password "
              "on what listens.",
          .examples = {"muster forward 12", "muster forward 12 6006 --local 6006"},
          .run = with_client<forward>};
}

}  // namespace muster::cli
