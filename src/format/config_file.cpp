#include "format/config_file.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

#include "format/grid_forecasts.h"
#include "format/records.h"
#include "format/units.h"
#include "model/config_checks.h"
#include "model/limits.h"
#include "model/text.h"

namespace muster::format {
namespace {

void report(Reader& reader, const Value& map, std::string_view key, const Result<>& checked) {
  if (checked) return;
  const Reader::InField scope(reader, key);
  const Value* member = map.find(key);
  reader.problem(member == nullptr ? map : *member, checked.error());
}

Result<> check_address(const std::string& text) {
  if (!text.empty()) MUSTER_TRY(parse_host_port(text));
  return {};
}

Result<> at_least(Duration duration, Duration least) {
  if (duration >= least) return {};
  return fail(ErrorCode::kInvalid, fmt::format("{} is too short", to_text(duration)),
              "give at least " + to_text(least));
}

void check_node_names(Reader& reader, const Value& entries, const Config& config) {
  const Reader::InField scope(reader, "nodes");
  std::map<std::string_view, int> lines;
  for (std::size_t at = 0; at < std::min(config.nodes.size(), entries.items.size()); ++at) {
    const Value& entry = entries.items[at];
    for (const std::string& name : config.nodes[at].names.names) {
      const auto [first, added] = lines.emplace(name, entry.line);
      if (added) continue;
      reader.problem(entry,
                     {.message = fmt::format("node {} is already listed on line {}", name, first->second)});
      break;
    }
  }
}

// The entry of that name, however deep in the list; of several, the last.
const Value* entry_named(const Value& list, const std::string& name) {
  const Value* found = nullptr;
  for (const Value& entry : list.items) {
    if (const Value* own = entry.find("name"); own != nullptr && own->text == name) found = &entry;
    const Value* beneath = entry.find("queues");
    if (const Value* deeper = beneath == nullptr ? nullptr : entry_named(*beneath, name)) found = deeper;
  }
  return found;
}

void report_contradictions(Reader& reader, const Value& document, const Config& config) {
  for (const Contradiction& found : contradictions_in(config)) {
    const Reader::InField scope(reader, found.key);
    const Value* list = document.find(found.key);
    const Value* entry = list == nullptr ? nullptr : entry_named(*list, found.entry);
    if (entry == nullptr) entry = list;
    reader.problem(entry == nullptr ? document : *entry, found.error);
  }
}

Result<> check_depth(int depth) {
  if (depth >= 1 && depth <= limits::kReservationDepth) return {};
  return fail(ErrorCode::kInvalid, fmt::format("{} is not from 1 to {}", depth, limits::kReservationDepth));
}

Result<> check_database(const std::string& url) {
  if (url.empty() || url.starts_with("postgresql://") || url.starts_with("postgres://")) return {};
  return fail(ErrorCode::kInvalid, "this is not a URL of PostgreSQL",
              "write it like postgresql://muster@db.example.org/muster, or leave it out for SQLite");
}

Result<> check_folder(const std::string& path) {
  if (path.empty() || (path.starts_with('/') && !path.contains('\0'))) return {};
  return fail(ErrorCode::kInvalid, in_quotes(path) + " is not an absolute path");
}

Result<> check_receivers(const std::vector<AlertReceiver>& receivers) {
  if (receivers.size() <= limits::kAlertReceivers) return {};
  return fail(ErrorCode::kTooLarge, fmt::format("beyond the limit of {} receivers", limits::kAlertReceivers));
}

Result<> check_rate(int rate) {
  if (rate >= 1) return {};
  return fail(ErrorCode::kInvalid, "it must be at least 1 request a second");
}

Result<> check_default_role(Role role) {
  if (role <= Role::kUser) return {};
  return fail(ErrorCode::kInvalid, "it can be none, viewer or user",
              "grant the others by name, under `roles`");
}

Result<> check_source(const GridSource& source, Optimize aim) {
  MUSTER_TRY(grid_unit_factor(source.unit, aim));
  return validate(source, aim);
}

Result<> check_watts(double watts) {
  if (watts >= 1 && watts <= 100'000) return {};
  return fail(ErrorCode::kInvalid, "it must be from 1 to 100000");
}

Result<> check_positive(std::int64_t amount) {
  if (amount > 0) return {};
  return fail(ErrorCode::kInvalid, "it must be more than 0", "leave it out for the default");
}

void check_config(Reader& reader, const Value& value, void* record) {
  auto& config = *static_cast<Config*>(record);
  // Models are in lower case wherever they are named.
  for (const auto& [name, price] : std::exchange(config.prices.hourly, {}))
    config.prices.hourly.emplace(lower_case(name), price);
  report(reader, value, "listen", check_address(config.listen));
  report(reader, value, "advertise", check_address(config.advertise));
  report(reader, value, "database", check_database(config.database));
  for (const std::string& server : config.servers) report(reader, value, "servers", check_address(server));
  report(reader, value, "checkpoint_root", check_folder(config.checkpoint_root));
  report(reader, value, "staging", check_folder(config.staging.cache));
  report(reader, value, "alerts", check_receivers(config.alerts));
  report_contradictions(reader, value, config);
  report(reader, value, "carbon", check_source(config.carbon, Optimize::kCarbon));
  report(reader, value, "power_price", check_source(config.power_price, Optimize::kCost));
  report(reader, value, "gpu_watts", check_watts(config.gpu_watts));
  report(reader, value, "reservation_depth", check_depth(config.reservation_depth));
  report(reader, value, "usage_half_life", at_least(config.usage_half_life, 1s));
  report(reader, value, "env", validate(config.env));
  report(reader, value, "max_jobs", check_positive(config.max_jobs));
  report(reader, value, "max_memory", check_positive(config.max_memory.value_or(kGibibyte).count));
  report(reader, value, "keep_ended", at_least(config.keep_ended, 1s));
  report(reader, value, "keep_usage", at_least(config.keep_usage, 1s));
  report(reader, value, "node_grace", at_least(config.node_grace, 1s));
  const Security& security = config.security;
  report(reader, value, "max_token_lifetime", at_least(security.max_token_lifetime.value_or(1s), 1s));
  report(reader, value, "join_token_lifetime", at_least(security.join_token_lifetime, 1s));
  report(reader, value, "keep_audit", at_least(security.keep_audit, 1s));
  report(reader, value, "request_rate", check_rate(security.request_rate));
  report(reader, value, "default_role", check_default_role(security.default_role));
  if (const Value* nodes = value.find("nodes")) check_node_names(reader, *nodes, config);
}

}  // namespace

const Record& record_of(Tag<NodeEntry>) {
  const auto check = [](Reader& reader, const Value& value, void* record) {
    if (const Result<> valid = validate(static_cast<NodeEntry*>(record)->declared); !valid)
      reader.problem(value, valid.error());
  };
  static const Record kRecord =
      Record{"NodeEntry", {field<&NodeEntry::names>("names").as_required()}, check}.including(
          record_of(Tag<NodeDeclaration>{}), MemberOf<&NodeEntry::declared>::step);
  return kRecord;
}

const Record& record_of(Tag<Config>) {
  using T = Config;
  static const Record kRecord = Record{"Config",
                                       {field<&T::listen>("listen"),
                                        field<&T::advertise>("advertise"),
                                        field<&T::database>("database"),
                                        field<&T::servers>("servers"),
                                        field<&T::admins>("admins"),
                                        field<&T::topology>("topology"),
                                        field<&T::topology_file>("topology_file"),
                                        field<&T::defragment>("defragment"),
                                        field<&T::nodes>("nodes"),
                                        field<&T::node_sets>("node_sets"),
                                        field<&T::pools>("pools"),
                                        field<&T::resources>("resources"),
                                        field<&T::queues>("queues"),
                                        field<&T::user_limit>("user_limit"),
                                        field<&T::rebalance>("rebalance"),
                                        field<&T::reservation_depth>("reservation_depth"),
                                        field<&T::usage_half_life>("usage_half_life"),
                                        field<&T::budgets>("budgets"),
                                        field<&T::carbon>("carbon"),
                                        field<&T::power_price>("power_price"),
                                        field<&T::gpu_watts>("gpu_watts"),
                                        field<&T::federation>("federation"),
                                        field<&T::env>("env"),
                                        field<&T::interface>("interface"),
                                        field<&T::ports>("ports"),
                                        field<&T::max_jobs>("max_jobs"),
                                        field<&T::max_memory>("max_memory"),
                                        field<&T::keep_ended>("keep_ended"),
                                        field<&T::keep_usage>("keep_usage"),
                                        field<&T::node_grace>("node_grace"),
                                        field<&T::outage_grace>("outage_grace"),
                                        field<&T::health>("health"),
                                        field<&T::alerts>("alerts"),
                                        field<&T::checkpoint_root>("checkpoint_root"),
                                        field<&T::staging>("staging"),
                                        field<&T::suspend_hook>("suspend_hook"),
                                        field<&T::slurm>("slurm"),
                                        field<&T::kubernetes>("kubernetes"),
                                        field<&T::first_job_id>("first_job_id"),
                                        field<&T::past_usage>("past_usage")},
                                       check_config}
                                    .including(record_of(Tag<Prices>{}), MemberOf<&T::prices>::step)
                                    .including(record_of(Tag<Security>{}), MemberOf<&T::security>::step);
  return kRecord;
}

Result<> check_node_count(const Value& document, const std::string& source) {
  const Value* nodes = document.find("nodes");
  if (nodes == nullptr) return {};
  std::int64_t total = 0;
  for (const Value& entry : nodes->items) {
    HostList list;
    if (const Value* names = entry.find("names");
        names != nullptr && decode(Reader(Reader::From::kPerson), *names, list)) {
      total += std::ssize(list.names);
    }
    if (total > limits::kNodes) {
      return fail(ErrorCode::kTooLarge, fmt::format("{}:{}: nodes: beyond the limit of {} nodes", source,
                                                    entry.line, limits::kNodes));
    }
  }
  return {};
}

Result<Config> parse_config(std::string_view text, const std::string& source) {
  const Result<Value> document = parse_yaml(text, source);
  MUSTER_TRY(document);
  MUSTER_TRY(check_node_count(*document, source));
  Config config;
  if (document->kind != Value::Kind::kNull)
    MUSTER_TRY(decode(Reader(Reader::From::kPerson, source), *document, config));
  return config;
}

Result<HostPort> parse_host_port(std::string_view text) {
  const bool bracketed = text.starts_with('[');
  const std::size_t colon = text.find(':', bracketed ? text.find(']') : 0);
  std::string_view host = text.substr(0, colon);
  if (bracketed && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  const auto port =
      colon == std::string_view::npos ? kDefaultPort : parse_integer(text.substr(colon + 1), 0, 65535);
  const bool only_digits = !host.empty() && host.find_first_not_of("0123456789") == std::string_view::npos;
  if (!port || text.empty() || only_digits || host.find_first_of(" \t\r\n/[]@") != std::string_view::npos) {
    return fail(ErrorCode::kInvalid, in_quotes(text) + " is not an address",
                "write it like head.example.org:7420, :7420 or [::1]:7420");
  }
  return HostPort{.host = std::string(host), .port = static_cast<std::uint16_t>(*port)};
}

std::string host_port_text(const HostPort& address) {
  return address.host.contains(':') ? fmt::format("[{}]:{}", address.host, address.port)
                                    : fmt::format("{}:{}", address.host, address.port);
}

}  // namespace muster::format
