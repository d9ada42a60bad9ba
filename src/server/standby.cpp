#include "server/standby.h"

#include <fmt/core.h>
#include <unistd.h>

#include <utility>

#include "format/config_file.h"
#include "format/units.h"
#include "os/files.h"
#include "os/log.h"
#include "os/process.h"
#include "os/random.h"
#include "protocol/endpoint.h"
#include "server/call.h"
#include "server/migrating.h"

namespace muster::server {

Result<store::Candidate> candidate_for(const Options& options, const Config& config) {
  const std::string file = server_id_file(options.state);
  if (!os::exists(file)) MUSTER_TRY(os::replace_private_file(file, os::random_hex(8) + "\n"));
  const Result<std::string> id = os::read_file(file);
  MUSTER_TRY(id);
  auto address = format::parse_host_port(options.listen.empty() ? config.listen : options.listen)
                     .value_or(format::HostPort{.port = format::kDefaultPort});
  if (address.host.empty() || address.host == "0.0.0.0" || address.host == "::")
    address.host = os::host_name();
  return store::Candidate{.id = std::string(format::trimmed(*id)),
                          .address = format::host_port_text(address),
                          .own_epoch = options.last_epoch};
}

Result<std::unique_ptr<Standby>> Standby::start(net::Loop& loop, const Options& options,
                                                std::function<void()> on_vacancy) {
  const Result<Config> config = read_config(options);
  MUSTER_TRY(config);
  Result<os::Fd> lock = os::claim_folder(options.state, "server or agent");
  MUSTER_TRY(lock);
  Result<store::Candidate> candidate = candidate_for(options, *config);
  MUSTER_TRY(candidate);

  auto standby =
      std::make_unique<Standby>(loop, config->database, std::move(*candidate), std::move(on_vacancy));
  standby->lock_ = std::move(*lock);
  standby->socket_ = options.state + std::string(protocol::kSocketName);
  const auto refuse = [self = standby.get()](const net::ExchangePtr& exchange) {
    const Call call{.exchange = exchange};
    const std::string& path = exchange->request().target;
    if (path == "/healthz") {
      call.reply_ok();
    } else {
      call.refuse(path == "/readyz"
                      ? Error{.code = ErrorCode::kUnavailable, .message = "this server is standing by"}
                      : self->refusal_);
    }
  };
  const auto service = std::make_shared<const net::HttpService>(
      refuse, [refuse](const net::ExchangePtr& exchange, const Error&) { refuse(exchange); });
  Result<net::Listener> listener = net::Listener::on_unix(
      loop, standby->socket_,
      [&loop, service](net::StreamPtr stream) { net::serve_http(loop, std::move(stream), service); });
  MUSTER_TRY(listener);
  standby->listener_.emplace(std::move(*listener));
  return standby;
}

Standby::Standby(net::Loop& loop, std::string database, store::Candidate candidate,
                 std::function<void()> on_vacancy)
    : database_(std::move(database)),
      candidate_(std::move(candidate)),
      on_vacancy_(std::move(on_vacancy)),
      pause_(loop),
      poller_(loop) {
  pause_.after(100ms, [this] { poll(); });
}

Standby::~Standby() { ::unlink(socket_.c_str()); }

void Standby::poll() {
  poller_.run(
      [this]() -> Result<store::Leader> {
        if (!store_) {
          Result<store::Store> opened = open_store(database_, os::parent_of(socket_));
          MUSTER_TRY(opened);
          store_.emplace(std::move(*opened));
        }
        return store_->leader();
      },
      [this](const Result<store::Leader>& leader) { take(leader); });
}

void Standby::take(const Result<store::Leader>& leader) {
  if (leader && leader->gives_way_to(candidate_)) {
    on_vacancy_();
    return;
  }
  const std::string why =
      leader ? fmt::format("the server at {} leads", leader->address) : to_text(leader.error());
  if (std::exchange(logged_, why) != why) os::log("standing by: {}", why);
  // While the leader is late with its renewal, it is worth waiting here.
  const bool is_led = leader && leader->lease_left > store::kLease - 2s;
  refusal_ = {
      .code = is_led ? ErrorCode::kConflict : ErrorCode::kUnavailable,
      .message = "this server is standing by: " + why,
      .hint = "list all servers in MUSTER_SERVER, with a token, or run a login agent on this machine"};
  pause_.after(250ms, [this] { poll(); });
}

}  // namespace muster::server
