#include "sim/scenario.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <ranges>
#include <set>

#include "format/config_file.h"
#include "format/records.h"
#include "model/limits.h"
#include "model/text.h"

// The tables are found by their types' namespace.
namespace muster::sim {

using format::field;
using format::MemberOf;
using format::Reader;
using format::Record;
using format::Tag;
using format::Value;

namespace {

struct TimedReservation {
  Duration start{};
  BookingRequest request;
};

const Record& record_of(Tag<TimedReservation>) {
  static const Record kRecord =
      Record{"TimedReservation", {field<&TimedReservation::start>("start")}}.including(
          record_of(Tag<BookingRequest>{}), MemberOf<&TimedReservation::request>::step);
  return kRecord;
}

struct ScenarioFile {
  Scenario scenario;
  std::vector<TimedReservation> reservations;
};

void check_job(Reader& reader, const Value& value, void* record) {
  JobSpec& spec = static_cast<ScenarioJob*>(record)->spec;
  if (value.find("groups") == nullptr && spec.groups.empty()) spec.groups.emplace_back();
  record_of(Tag<JobSpec>{}).check(reader, value, &spec);
  if (spec.array) reader.problem(value, {.message = "a scenario has no arrays", .hint = "list the jobs"});
}

// Each name that a job or an event uses must be one job's, and a node must be declared.
class References {
 public:
  References(Reader& reader, const Scenario& scenario) : reader_(reader), scenario_(scenario) {
    for (const ScenarioJob& job : scenario.jobs) jobs_.emplace(job.spec.name, &job);
    for (const NodeEntry& entry : scenario.config.nodes) {
      for (const std::string& name : entry.names.names)
        nodes_[name] = entry.declared.gpus.value_or(DeclaredGpus{}).count;
    }
    for (const Pool& pool : scenario.config.pools) {
      for (const std::string& name : pool.node_names()) pools_[name] = &pool;
    }
  }

  void check(const Value& document) {
    for (std::size_t at = 0; at < scenario_.jobs.size(); ++at) {
      const ScenarioJob& job = scenario_.jobs[at];
      std::vector<std::string> named = job.after;
      for (const std::string& name : {job.near, job.apart_from}) {
        if (!name.empty()) named.push_back(name);
      }
      for (const std::string& name : named) {
        const Value& where = document.find("jobs")->items[at];
        const ScenarioJob* other = find_job(where, name);
        if (other == nullptr || std::pair(other->submit, other) < std::pair(job.submit, &job)) continue;
        reader_.problem(where, {.message = fmt::format("it names {}, which is not submitted before it",
                                                       in_quotes(name))});
      }
    }
    for (std::size_t at = 0; at < scenario_.events.size(); ++at)
      check(document.find("events")->items[at], scenario_.events[at]);
  }

 private:
  const ScenarioJob* find_job(const Value& where, const std::string& name) {
    const std::size_t count = jobs_.count(name);
    if (count == 1) return jobs_.find(name)->second;
    reader_.problem(where,
                    {.message = fmt::format("{} named {}", count == 0 ? "no job is" : "several jobs are",
                                            in_quotes(name))});
    return nullptr;
  }

  void check(const Value& where, const Event& event) {
    if (event.action == Event::Action::kCancel) {
      find_job(where, event.job);
    } else if (event.action == Event::Action::kCapacity) {
      if (std::ranges::count(scenario_.config.pools, event.pool, &Pool::name) == 0 || event.nodes < 0)
        reader_.problem(where, {.message = "`capacity` needs the name of a `pool`, and a number of `nodes`"});
    } else if (const auto pool = pools_.find(event.node);
               (pool != pools_.end() && pool->second->is_rented()) !=
               (event.action == Event::Action::kReclaim)) {
      reader_.problem(where,
                      {.message = "`reclaim` is the one action for a node of a pool that rents machines",
                       .hint = "those are named POOL-1, POOL-2 and so on"});
    } else if (event.action == Event::Action::kReclaim) {
      return;
    } else if (!nodes_.contains(event.node)) {
      const auto names = std::views::keys(nodes_);
      reader_.problem(where, {.message = "there is no node " + in_quotes(event.node),
                              .hint = suggest(event.node, std::vector(names.begin(), names.end()))});
    } else if (event.gpu ? event.action == Event::Action::kDrain : event.action == Event::Action::kDegrade) {
      reader_.problem(where, {.message = "`degrade` needs a `gpu`, and `drain` takes none"});
    } else if (const Gpus gpus = nodes_.at(event.node);
               event.gpu && (event.gpu < 0 || event.gpu >= gpus.count)) {
      reader_.problem(where, {.message = fmt::format("there is no GPU {} on {}, which has {}", *event.gpu,
                                                     event.node, gpus.count),
                              .hint = "they are numbered from 0"});
    }
  }

  Reader& reader_;
  const Scenario& scenario_;
  std::multimap<std::string_view, const ScenarioJob*> jobs_;
  std::map<std::string, Gpus> nodes_;
  std::map<std::string, const Pool*> pools_;  // By node.
};

void check_scenario(Reader& reader, const Value& value, void* record) {
  Scenario& scenario = static_cast<ScenarioFile*>(record)->scenario;
  record_of(Tag<Config>{}).check(reader, value, &scenario.config);
  References(reader, scenario).check(value);
  if (scenario.config.nodes.empty() && std::ranges::none_of(scenario.config.pools, &Pool::is_rented))
    reader.problem(value, {.message = "a simulation needs `nodes`",
                           .hint = "declare them with their cpus, memory and gpus"});
  for (std::size_t at = 0; at < scenario.config.nodes.size(); ++at) {
    const NodeDeclaration& declared = scenario.config.nodes[at].declared;
    if (declared.cpus && declared.memory) continue;
    reader.problem(
        value.find("nodes")->items[at],
        {.message = "a simulated node needs `cpus` and `memory`, since there is no agent to find them"});
  }
}

}  // namespace

format::Names names_of(Tag<Event::Action>) {
  using namespace std::string_view_literals;
  static constexpr std::array kNames{"fail"sv,    "recover"sv, "drain"sv,   "cancel"sv,
                                     "degrade"sv, "reclaim"sv, "capacity"sv};
  return kNames;
}

const Record& record_of(Tag<Event>) {
  static const Record kRecord{
      "Event",
      {field<&Event::at>("at").as_required(), field<&Event::action>("action").as_required(),
       field<&Event::node>("node"), field<&Event::gpu>("gpu"), field<&Event::job>("job"),
       field<&Event::notice>("notice"), field<&Event::pool>("pool"), field<&Event::nodes>("nodes")}};
  return kRecord;
}

const Record& record_of(Tag<ScenarioJob>) {
  using T = ScenarioJob;
  static const Record kRecord =
      Record{"ScenarioJob",
             {field<&T::submit>("submit"), field<&T::runtime>("runtime").as_required(),
              field<&T::exit_code>("exit_code"), field<&T::user>("user"), field<&T::groups>("unix_groups"),
              field<&T::after>("after"), field<&T::near>("near"), field<&T::apart_from>("apart_from")},
             check_job}
          .including(record_of(Tag<JobSpec>{}), MemberOf<&T::spec>::step);
  return kRecord;
}

const Record& record_of(Tag<Scenario>) {
  using T = Scenario;
  static const Record kRecord = Record{
      "Scenario",
      {field<&T::jobs>("jobs"), field<&T::events>("events"), field<&T::trace_defaults>("trace_defaults"),
       field<&T::until>("until")}}.including(record_of(Tag<Config>{}), MemberOf<&T::config>::step);
  return kRecord;
}

Result<Scenario> parse_scenario(std::string_view text, const std::string& source) {
  static const Record kFile =
      Record{"ScenarioFile", {field<&ScenarioFile::reservations>("reservations")}, check_scenario}.including(
          record_of(Tag<Scenario>{}), MemberOf<&ScenarioFile::scenario>::step);

  // Large scenarios are written by programs, as JSON, for which there is a much faster parser. It knows no
  // lines.
  constexpr std::size_t kLarge = std::size_t{256} << 10;
  Result<Value> document = fail(ErrorCode::kInvalid, "not tried");
  if (text.size() > kLarge) document = format::parse_json(text, limits::kScenarioValues);
  if (!document)
    document = format::parse_yaml(text, source,
                                  std::clamp(text.size(), limits::kDocumentValues, limits::kScenarioValues));
  MUSTER_TRY(document);
  MUSTER_TRY(format::check_node_count(*document, source));

  ScenarioFile file;
  Reader reader(Reader::From::kPerson, source);
  kFile.read(reader, *document, &file);
  MUSTER_TRY(reader.result());
  for (TimedReservation& reservation : file.reservations) {
    reservation.request.start = Instant{reservation.start};
    file.scenario.reservations.push_back(std::move(reservation.request));
  }
  return std::move(file.scenario);
}

}  // namespace muster::sim
