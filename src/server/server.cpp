#include "server/server.h"

#include <fmt/core.h>
#include <unistd.h>

#include "control/workflows.h"
#include "format/config_file.h"
#include "kube/driver.h"
#include "net/socket_peer.h"
#include "os/clock.h"
#include "os/log.h"
#include "os/process.h"
#include "os/users.h"
#include "protocol/endpoint.h"
#include "server/alerts.h"
#include "server/chronicle.h"
#include "server/configuring.h"
#include "server/courier.h"
#include "server/grid_watch.h"
#include "server/lease.h"
#include "server/meter.h"
#include "server/opening.h"
#include "server/prober.h"
#include "server/providers.h"
#include "server/reports.h"
#include "server/routes.h"
#include "server/surveyor.h"
#include "server/timetable.h"

namespace muster::server {

// Wires the parts together.
class Server::Parts {
 public:
  Parts(net::Loop& loop, Options options, Config config, Opened state)
      : loop_(loop),
        options_(std::move(options)),
        lock_(std::move(state.lock)),
        keys_(std::move(state.keys)),
        certificates_(loop, keys_),
        lease_(loop, std::move(state.lease), keys_.epoch,
               [this](const Error& why) { engine_.stand_down(why); }),
        engine_(loop, std::move(state.writer), std::move(config), std::move(state.saved),
                std::move(state.audit_head),
                {.on_durable = std::bind_front(&Parts::on_durable, this),
                 .on_reloaded = std::bind_front(&Parts::on_reloaded, this),
                 .on_deposed = options_.on_deposed}),
        jobs_(loop, engine_, std::move(state.lookups), std::move(state.listings)),
        identity_(engine_, keys_, state.tokens),
        single_sign_on_(loop, engine_),
        auditor_(loop, engine_),
        secrets_(loop, engine_, options_.state, state.secrets),
        gatekeeper_(loop, engine_, auditor_),
        meter_(engine_),
        agents_(loop,
                {.engine = engine_,
                 .identity = identity_,
                 .keys = keys_,
                 .auditor = auditor_,
                 .secrets = secrets_,
                 .meter = meter_},
                std::bind_front(&Parts::serve, this)),
        prober_(loop, engine_, agents_),
        timetable_(loop, engine_),
        events_(loop, engine_, jobs_),
        alerts_(loop, engine_.cluster()),
        forecasts_(loop),
        chronicle_(loop, engine_, agents_),
        surveyor_(loop, engine_, agents_, meter_),
        cartographer_(loop, engine_, agents_, meter_),
        reports_(loop, store_location(options_.state, engine_.cluster().config())),
        replays_(loop, store_location(options_.state, engine_.cluster().config())),
        providers_(
            loop, engine_, auditor_,
            {.site = std::bind_front(&Parts::site_for_providers, this),
             .token_for = [this](const std::string& machine) { return identity_.machine_token(machine); },
             .hang_up_on = [this](const std::string& node) { agents_.hang_up_on(node); }}),
        carbon_(loop, engine_, Optimize::kCarbon),
        power_price_(loop, engine_, Optimize::kCost),
        peers_(loop, engine_),
        courier_(loop, engine_, peers_, jobs_.store()),
        services_{.engine = engine_,
                  .jobs = jobs_,
                  .keys = keys_,
                  .certificates = certificates_,
                  .identity = identity_,
                  .single_sign_on = single_sign_on_,
                  .auditor = auditor_,
                  .secrets = secrets_,
                  .gatekeeper = gatekeeper_,
                  .agents = agents_,
                  .events = events_,
                  .forecasts = forecasts_,
                  .meter = meter_,
                  .chronicle = chronicle_,
                  .surveyor = surveyor_,
                  .cartographer = cartographer_,
                  .reports = reports_,
                  .replays = replays_,
                  .carbon = carbon_,
                  .power_price = power_price_,
                  .peers = peers_,
                  .courier = courier_,
                  .reload = [this] { return reload(); },
                  .kubernetes =
                      [this] { return kubernetes_ ? std::optional(kubernetes_->status()) : std::nullopt; },
                  .store = jobs_.store().is_shared() ? "PostgreSQL" : "SQLite",
                  .epoch = keys_.epoch} {}

  Parts(const Parts&) = delete;
  Parts& operator=(const Parts&) = delete;
  ~Parts() { ::unlink(socket_path().c_str()); }

  Result<> listen(std::optional<net::Certificate> site) {
    MUSTER_TRY(certificates_.serve(std::move(site)));
    const auto on_stream = [this](net::StreamPtr stream) {
      Origin origin{.user = stream->peer().user,
                    .address = stream->peer().address,
                    .is_private = stream->peer().is_private};
      serve(std::move(stream), std::move(origin));
    };
    MUSTER_TRY(listen_on_tcp(on_stream));
    Result<net::Listener> local = net::Listener::on_unix(loop_, socket_path(), on_stream);
    MUSTER_TRY(local);
    listeners_.push_back(std::move(*local));
    return {};
  }

  void drive_kubernetes() {
    if (!options_.kubernetes) return;
    kubernetes_.emplace(
        loop_, *options_.kubernetes,
        kube::Host{.cluster = [this]() -> const control::Cluster& { return engine_.cluster(); },
                   .change = [this]() -> control::Cluster& { return engine_.change(); },
                   .durable = [this](JobId job) { return engine_.durable().find(job); },
                   .is_writable = [this] { return engine_.writable().has_value(); }});
  }

  Result<api::Reloaded> reload(kube::Files files) {
    std::swap(files, options_.config_map_files);
    Result<api::Reloaded> reloaded = reload();
    if (!reloaded) options_.config_map_files = std::move(files);
    return reloaded;
  }

  Result<api::Reloaded> reload() {
    if (options_.config_file.empty() && options_.config_map.empty()) {
      return fail(ErrorCode::kConflict, "the server was started without a configuration file",
                  "restart it with --config FILE; running jobs go on meanwhile");
    }
    Result<Config> config = read_config(options_);
    MUSTER_TRY(config);
    MUSTER_TRY(check_can_reach(*config));
    api::Reloaded reloaded{.file = options_.config_map.empty() ? options_.config_file
                                                               : "the ConfigMap " + options_.config_map};
    if (options_.listen.empty() && config->listen != listening_as_configured_) {
      reloaded.warnings.emplace_back("a change of `listen` takes effect at the next start");
    }
    if (config->database != engine_.cluster().config().database) {
      return fail(ErrorCode::kConflict, "`database` can't be changed while the server runs",
                  "`muster help restore` tells how to move a cluster");
    }
    MUSTER_TRY(check_finds_machines(engine_.cluster(), *config));
    warn_of_unknown_users(*config, reloaded.warnings);
    Result<std::optional<net::Certificate>> site = read_site_certificate(config->security.tls);
    MUSTER_TRY(site);
    MUSTER_TRY(engine_.change().reconfigure(std::move(*config), os::now()));
    configure_reach();
    MUSTER_TRY(certificates_.serve(std::move(*site)));
    events_.review();
    advertise();
    agents_.welcome_again();
    alerts_.configure();
    if (kubernetes_) kubernetes_->start_over();
    os::log("reloaded {}", reloaded.file);
    if (options_.on_change) options_.on_change();
    return reloaded;
  }

  Result<api::Reloaded> audited(const char* from, Result<api::Reloaded> reloaded) {
    auditor_.write({.from = from,
                    .action = "reloadConfig",
                    .refusal = reloaded ? std::nullopt : std::optional(reloaded.error().code)});
    return reloaded;
  }

  Services& services() { return services_; }

 private:
  [[nodiscard]] std::string socket_path() const {
    return options_.state + std::string(protocol::kSocketName);
  }

  [[nodiscard]] ProviderSite site_for_providers() const {
    return {.cluster = keys_.cluster, .server = join_of(services_).server, .state = options_.state};
  }

  void configure_reach() {
    providers_.configure();
    carbon_.configure();
    power_price_.configure();
  }

  Result<> listen_on_tcp(const net::Listener::OnStream& on_stream) {
    listening_as_configured_ = engine_.cluster().config().listen;
    const std::string& chosen = options_.listen.empty() ? listening_as_configured_ : options_.listen;
    Error last;
    for (const std::string& text : chosen.empty() ? options_.default_listen : std::vector{chosen}) {
      const Result<format::HostPort> address = format::parse_host_port(text);
      MUSTER_TRY(address);
      auto listener =
          net::Listener::on_tcp(loop_, address->host, address->port, certificates_.keyring(), on_stream);
      if (listener) {
        bound_ = {.host = address->host, .port = listener->port()};
        listeners_.push_back(std::move(*listener));
        advertise();
        return {};
      }
      last = listener.error();
    }
    return std::unexpected(last);
  }

  void advertise() {
    const std::string& given = engine_.cluster().config().advertise;
    format::HostPort address = bound_;
    if (const auto parsed = format::parse_host_port(given)) {
      address.host = parsed->host;
      if (given.ends_with(fmt::format(":{}", parsed->port))) address.port = parsed->port;
    }
    if (address.host.empty() || address.host == "0.0.0.0" || address.host == "::")
      address.host = os::host_name();
    services_.address = format::host_port_text(address);
  }

  void serve(net::StreamPtr stream, Origin origin) {
    const std::string peer = net::seat_name(origin.user, origin.text());
    const bool is_tunnel = !origin.node.empty();
    const bool is_trusted = !is_tunnel && origin.user && owns_the_server(origin.user->uid);
    net::Seat seat = is_tunnel ? tunnels_.take(peer) : nullptr;
    if (is_tunnel && !seat) {
      stream->close();
      return;
    }
    net::HttpService service{
        .handle =
            [this, origin = std::move(origin), seat = std::move(seat)](const auto& exchange) {
              dispatch(services_, exchange, origin);
              engine_.hurry();
            },
        .refuse = [](const auto& exchange, const Error& error) { Call{.exchange = exchange}.refuse(error); }};
    if (!is_trusted) service.seat_large_request = [this, peer] { return large_requests_.take(peer); };
    net::serve_http(loop_, std::move(stream), std::make_shared<const net::HttpService>(std::move(service)));
  }

  void on_reloaded() {
    agents_.hang_up_on_all();
    prober_.start_over();
    timetable_.start_over();
    configure_reach();
    courier_.start_over();
    if (kubernetes_) kubernetes_->start_over();
  }

  void on_durable(const Changes& changes, const std::vector<control::Effect>& effects,
                  const control::JobTable::Snapshot& before) {
    agents_.follow(changes);
    meter_.follow(changes);
    agents_.carry_out(effects);
    if (kubernetes_) kubernetes_->follow(changes);
    prober_.follow(changes);
    timetable_.follow(changes);
    providers_.follow(changes);
    events_.publish(changes);
    alerts_.publish(changes, before);
    services_.tallies.add(changes, before);
    retry_waiting_steps(services_, changes);
    if (options_.on_change) options_.on_change();
  }

  net::Loop& loop_;
  Options options_;
  os::Fd lock_;
  Keys keys_;
  Certificates certificates_;
  Lease lease_;
  Engine engine_;
  JobReader jobs_;
  Identity identity_;
  SingleSignOn single_sign_on_;
  Auditor auditor_;
  Secrets secrets_;
  Gatekeeper gatekeeper_;
  Meter meter_;
  Agents agents_;
  Prober prober_;
  Timetable timetable_;
  Events events_;
  Alerts alerts_;
  net::Worker forecasts_;
  Chronicle chronicle_;
  Surveyor<Survey> surveyor_;
  Surveyor<Atlas> cartographer_;
  Reports reports_;
  Reports replays_;
  Providers providers_;
  GridWatch carbon_;
  GridWatch power_price_;
  Peers peers_;
  Courier courier_;
  Services services_;
  std::optional<kube::Driver> kubernetes_;
  net::Seats large_requests_{limits::kLargeRequestsOfAPeer, limits::kLargeRequests};
  net::Seats tunnels_{::sysconf(_SC_OPEN_MAX) / 32, ::sysconf(_SC_OPEN_MAX) / 10};  // Two descriptors each.
  std::vector<net::Listener> listeners_;
  std::string listening_as_configured_;
  format::HostPort bound_;
};

Result<Server> Server::start(net::Loop& loop, Options options) {
  Result<Config> config = read_config(options);
  MUSTER_TRY(config);
  MUSTER_TRY(check_can_reach(*config));
  if (!options.listen.empty()) MUSTER_TRY(format::parse_host_port(options.listen));
  Result<std::optional<net::Certificate>> site = read_site_certificate(config->security.tls);
  MUSTER_TRY(site);
  Result<Opened> state = open_state(options, *config);
  MUSTER_TRY(state);
  auto parts = std::make_unique<Parts>(loop, std::move(options), std::move(*config), std::move(*state));
  MUSTER_TRY(parts->listen(std::move(*site)));
  parts->drive_kubernetes();
  parts->services().auditor.write(
      {.from = "server", .action = "startServer", .subject = parts->services().address});
  return Server(std::move(parts));
}

Server::Server(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}
Server::Server(Server&&) noexcept = default;
Server::~Server() = default;

api::Join Server::join() const { return join_of(parts_->services()); }

Result<std::string> Server::console_link() {
  Services& services = parts_->services();
  const Result<Caller> self = services.identity.identify(
      {.user = User{.uid = os::own_uid(), .gid = static_cast<Gid>(::getegid())}}, "");
  MUSTER_TRY(self);
  const Result<api::Ticket> ticket = services.tickets.issue(*self, services.address, os::now());
  MUSTER_TRY(ticket);
  return ticket->url;
}

std::int64_t Server::epoch() const { return parts_->services().epoch; }

const control::Cluster& Server::cluster() const { return parts_->services().engine.cluster(); }

Result<api::Reloaded> Server::reload() { return parts_->audited("SIGHUP", parts_->reload()); }

Result<api::Reloaded> Server::reload(kube::Files files) {
  return parts_->audited("ConfigMap", parts_->reload(std::move(files)));
}

bool Server::cancel_all(Duration grace) {
  Engine& engine = parts_->services().engine;
  const control::Actor muster{.user = {.name = "muster, which is stopping"}, .admin = true};
  // Or they would make more jobs.
  for (const auto& [name, service] : std::map(engine.cluster().workflows().services)) {
    if (!service.is_deleted) std::ignore = engine.change().delete_service(name, os::now());
  }
  const control::JobTable::Snapshot stored = engine.durable();
  bool none_left = true;
  for (JobPtr job = stored.next({}); job; job = stored.next(job->id)) {
    if (job->ended()) continue;
    none_left = false;
    const Attempt* attempt = job->live_attempt();
    const bool hurried =
        job->cancelling && (attempt == nullptr || (attempt->stop && attempt->stop->grace <= grace));
    if (hurried) continue;
    const control::CancelOptions how{.grace = std::min(grace, job->spec->stop_grace())};
    std::ignore = engine.change().cancel({.id = job->id}, muster, how, os::now());
  }
  if (engine.cluster().config().pools.empty()) return none_left;
  if (!std::exchange(is_closing_, true)) engine.change().close_pools();
  return none_left && std::ranges::all_of(engine.cluster().pools(os::now()), [](const PoolStatus& pool) {
           return !pool.is_rented || pool.starting + pool.up + pool.stopping == 0;
         });
}

}  // namespace muster::server
