// What the server carries between a user and their job: its code, and connections to its ports.
#include <fmt/core.h>

#include "format/api_workflows.h"
#include "model/text.h"
#include "net/crypto.h"
#include "os/clock.h"
#include "protocol/endpoint.h"
#include "server/job_access.h"

namespace muster::server {
namespace {

Result<> send_code(Services& services, const Call& call) {
  const std::string& bytes = call.exchange->request().body;
  if (!bytes.starts_with("\x1F\x8B")) return fail(ErrorCode::kInvalid, "the body is no .tar.gz");
  const Uid owner = call.caller.actor.user.uid;
  const api::Code code{.digest = std::string(kDigestPrefix) + net::sha256(bytes)};
  const Result<std::int64_t> kept = services.jobs.store().size_of_archives(owner);
  MUSTER_TRY(kept);
  if (*kept + std::ssize(bytes) > limits::kCodeOfAUser &&
      !services.jobs.store().has_archive(owner, code.digest).value_or(false)) {
    return fail(ErrorCode::kTooLarge,
                fmt::format("a user's shipped code may take up to {}", to_text(Bytes{limits::kCodeOfAUser})),
                "it is kept for as long as its jobs are; bring large files as inputs");
  }
  services.engine.batch().archives.push_back(
      {.owner = owner, .digest = code.digest, .sent = os::now(), .bytes = bytes});
  services.commit_and_reply(call, code);
  return {};
}

Result<> get_code(Services& services, const Call& call) {
  const Result<JobPtr> job = subject_of(services, call);
  MUSTER_TRY(job);
  MUSTER_TRY(control::check_owner(**job, (*job)->ref(), call.caller.actor));
  services.jobs.read_aside(
      [job = *job](store::Store& store) {
        return store.find_archive(job->owner.uid, job->spec->staging.code);
      },
      [call](const Result<std::optional<std::string>>& archive) {
        if (archive && *archive) {
          call.exchange->respond(200, **archive, {{"Content-Type", "application/gzip"}});
        } else {
          call.refuse(archive ? Error{.code = ErrorCode::kNotFound,
                                      .message = fmt::format("job {} has no code", call.subject)}
                              : archive.error());
        }
      });
  return {};
}

Result<int> port_of(const Attempt& attempt, const api::PortAddress& where) {
  if (where.rank < 0 || where.rank >= std::ssize(attempt.tasks))
    return fail(ErrorCode::kInvalid,
                fmt::format("the job has {}", counted(std::ssize(attempt.tasks), "rank")),
                "they count from 0");
  if (!where.port && attempt.ports.empty())
    return fail(ErrorCode::kInvalid, "the job was given no port", "name one, or submit it with --ports 1");
  const int port = where.port ? *where.port : attempt.ports.front();
  if (port < 1 || port > UINT16_MAX) return fail(ErrorCode::kInvalid, fmt::format("{} is not a port", port));
  return port;
}

// Its owner could reach the same ports from inside the job.
Result<> forward(Services& services, const Call& call) {
  const Result<JobPtr> job = subject_of(services, call);
  MUSTER_TRY(job);
  MUSTER_TRY(control::check_owner(**job, (*job)->ref(), call.caller.actor));
  const Result<api::PortAddress> where = call.input<api::PortAddress>();
  MUSTER_TRY(where);
  if (call.exchange->request().header("Upgrade") != protocol::kPortUpgrade)
    return fail(ErrorCode::kInvalid, fmt::format("ask for an upgrade to {}", protocol::kPortUpgrade));
  const Attempt* attempt = (*job)->live_attempt();
  if (attempt == nullptr)
    return fail(ErrorCode::kConflict, fmt::format("job {} is not running", call.subject));
  if ((*job)->spec->is_of_pods())
    return fail(ErrorCode::kConflict, "its pods are Kubernetes'", "use `kubectl port-forward`");
  const Result<int> port = port_of(*attempt, *where);
  MUSTER_TRY(port);
  services.agents.open_port(attempt->tasks[where->rank].node, *port,
                            [call](const Result<>& opened) -> net::StreamPtr {
                              if (opened) return call.exchange->upgrade(protocol::kPortUpgrade);
                              call.refuse(opened.error());
                              return nullptr;
                            });
  return {};
}

}  // namespace

std::vector<Route> relay_routes() {
  return {
      {.method = "POST",
       .path = "/v1/code",
       .name = "sendCode",
       .summary = "Store a folder, as a .tar.gz, for jobs to run in.",
       .access = Access::kUsersAndJobs,
       .least = Role::kUser,
       .has_private_input = true,
       .output = form<api::Code>(),
       .input_type = "application/gzip",
       .status = 201,
       .handle = send_code,
       .crosses_clusters = true},
      {.method = "GET",
       .path = "/v1/jobs/{job}/code",
       .name = "getCode",
       .summary = "The folder that was shipped for a job.",
       .access = Access::kUsersAndJobs,
       .least = Role::kUser,
       .on_others = OnOthers::kAdmins,
       .media_type = "application/gzip",
       .handle = get_code},
      {.method = "GET",
       .path = "/v1/jobs/{job}/port",
       .name = "forwardPort",
       .summary = "Upgrade the connection to muster-port/1: one to a port on the loopback of a job's node.",
       .access = Access::kUsersAndJobs,
       .least = Role::kUser,
       .on_others = OnOthers::kAdmins,
       .input = form<api::PortAddress>(),
       .status = 101,
       .handle = forward},
  };
}

}  // namespace muster::server
