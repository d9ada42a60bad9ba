#include "targets.h"

#include <array>
#include <tuple>

#include "control/cluster.h"
#include "format/api_cluster.h"
#include "format/config_file.h"
#include "format/dates.h"
#include "format/exposition.h"
#include "format/grid_forecasts.h"
#include "format/job_rows.h"
#include "format/pipeline_file.h"
#include "format/ranges.h"
#include "format/records.h"
#include "format/slurm_topology.h"
#include "format/units.h"
#include "format/workflow_records.h"
#include "kube/access.h"
#include "kube/translation.h"
#include "model/output_path.h"
#include "model/report_checks.h"
#include "model/text.h"
#include "net/http_message.h"
#include "protocol/audit_chain.h"
#include "protocol/endpoint.h"
#include "protocol/messages.h"
#include "protocol/openid.h"
#include "sim/openb.h"
#include "sim/trace.h"
#include "slurm/columns.h"
#include "slurm/directives.h"
#include "slurm/features.h"
#include "slurm/patterns.h"
#include "slurm/sizing.h"
#include "slurm/values.h"

namespace muster::fuzz {
namespace {

void host_list(std::string_view text) {
  if (const auto names = format::parse_host_list(text); names && !names->empty() && names->size() < 1000) {
    invariant(format::parse_host_list(format::host_list_text(*names)).value_or(std::vector<std::string>()) ==
                  *names,
              "a host list can be folded and read back");
  }
  if (const Result<ArraySpec> array = format::parse_array(text))
    invariant(format::parse_array(format::array_text(*array)).value().size() == array->size(),
              "and so can an array");
  std::ignore = format::parse_port_range(text);
  std::ignore = slurm::parse_job_list(text);
}

void duration(std::string_view text) {
  if (const Result<Duration> time = format::parse_duration(text))
    invariant(format::parse_duration(to_text(*time)).value_or(-1ms) == *time, "a duration can be read back");
  if (const Result<Bytes> size = format::parse_size(text))
    invariant(format::parse_size(to_text(*size)).value_or(Bytes{-1}) == *size, "a size can be read back");
  std::ignore = format::parse_quantity(text);
  std::ignore = format::parse_instant(text);
  std::ignore = format::parse_date(text);
  std::ignore = slurm::parse_time_limit(text);
  std::ignore = slurm::parse_memory(text);
  std::ignore = slurm::parse_moment(text, Instant{});
}

void sbatch(std::string_view text) {
  std::ignore = slurm::parse_dependencies(text);
  std::ignore = slurm::parse_gres(text);
  const std::array nodes{api::Node{.name = "n1", .labels = {{"a", "b"}}}};
  std::ignore = slurm::nodes_meeting(text, nodes);
  const Result<slurm::Directives> directives = slurm::read_directives(text, "input");
  // These two name files.
  if (!directives || text.contains('/') || directives->options.has("nodefile")) return;
  if (const Result<slurm::Size> size = slurm::read_size(directives->options))
    std::ignore = slurm::lay_out(*size, {}, "");
}

void format_string(std::string_view text) {
  using Row = std::string_view;
  const auto whole = [](const Row& row) { return std::string(row); };
  const std::array<slurm::Field<Row>, 2> fields{
      {{{.name = "JobID", .letter = 'i'}, whole}, {{.name = "Name", .letter = 'j', .width = -8}, whole}}};
  for (const auto kind :
       {slurm::FormatKind::kLetters, slurm::FormatKind::kNames, slurm::FormatKind::kAccounting}) {
    const auto printer =
        slurm::Printer<Row>::make(fields, text, kind, {.marks_cuts = kind == slurm::FormatKind::kAccounting});
    std::string out;
    if (printer) printer->add_titles(out);
    if (printer) printer->add(out, text.substr(0, 16));
  }
  std::ignore =
      slurm::expand_pattern(text, {{'j', {.text = "12", .is_number = true}}, {'x', {.text = "a/b"}}});
  std::ignore = expand_output_path(slurm::as_output_path(text, "user", false), {});
  std::ignore = expand_output_path(text, {});
}

void trace(std::string_view text) {
  std::ignore = sim::read_openb_nodes(text, "input");
  const Result<sim::Trace> read = sim::read_trace(text, "input");
  if (!read) return;
  sim::Scenario scenario =
      sim::parse_scenario("nodes: [{names: 'n[1-2]', cpus: 8, memory: 8G, gpus: 'h100:8'}]", "cluster")
          .value();
  sim::add_trace(scenario, *read);
}

void agent_protocol(std::string_view text) {
  protocol::FrameReader frames;
  frames.feed(std::string{0, 0, static_cast<char>(text.size() >> 8), static_cast<char>(text.size())});
  frames.feed(text);
  const std::optional<protocol::Message> message = frames.next().value_or(std::nullopt);
  if (message) std::ignore = protocol::frame(*message);
  // A node may be in anyone's hands, so the core must bear whatever it says.
  if (const auto* hello = message ? std::get_if<protocol::Hello>(&*message) : nullptr;
      hello != nullptr && validate(hello->report)) {
    control::Cluster cluster({}, {}, Instant{});
    cluster.node_connected("n1", hello->report, {}, Instant{});
    for (const MilliGpus gpus : {MilliGpus{0}, MilliGpus{500}, kOneGpu * 2})
      std::ignore = cluster.submit({.spec = {.groups = {{.command = {{"true"}}, .gpus = gpus}}}}, Instant{});
    cluster.decide(Instant{}, 20);
    std::ignore = api::view_of(*cluster.find_node("n1"), cluster.node("n1")->use, {}, {});
  }

  protocol::FrameReader raw;
  raw.feed(text);
  while (raw.next().value_or(std::nullopt)) {
  }
  std::ignore = api::read_rows(text, [](const api::JobRow&) {});
}

void http(std::string_view text) {
  std::ignore = protocol::parse_endpoint(text, text);
  invariant(net::url_decode(net::url_encode(text)) == text, "a URL's escapes can be undone");
  std::ignore = net::url_decode(text);
  for (const auto kind : {net::HttpParser::Kind::kRequest, net::HttpParser::Kind::kResponse}) {
    std::string bytes(text);
    std::ignore = net::HttpParser(kind).feed(bytes);
  }
}

void credentials(std::string_view text) {
  if (const Result<protocol::Jwt> jwt = protocol::parse_jwt(text))
    std::ignore = protocol::check_claims(*jwt, {}, Instant{});
  if (Result<format::Value> claims = format::parse_json(text))
    std::ignore = protocol::check_claims({.claims = std::move(*claims)},
                                         {.issuer = "i", .client_id = "c", .groups_claim = "a.b"}, Instant{});
  std::ignore = protocol::parse_discovery(text, "i");
  if (const auto keys = protocol::parse_signing_keys(text)) {
    invariant(!protocol::is_signed_by_any(
                  {.algorithm = "ES256", .signed_text = "x", .signature = std::string(86, 'A')}, *keys),
              "zeros are no signature");
  }
  if (const Result<AuditLink> link = protocol::parse_link(text))
    std::ignore = protocol::ChainCheck({}, {}).take(*link);
  if (const Result<std::string> image = full_image_name(text))
    invariant(full_image_name(*image).value_or("") == *image, "an image has one full name");
  if (const Result<Mount> mount = parse_mount(text))
    invariant(to_text(parse_mount(to_text(*mount)).value()) == to_text(*mount), "a mount can be read back");
}

void workflow(std::string_view text) {
  std::ignore = format::sum_of_metric(text, "load");
  if (const Result<Cron> cron = Cron::parse(text)) {
    const ZoneOffset jumping = [](Instant at) -> Duration { return at < Instant{30h} ? 1h : 2h; };
    invariant(cron->next_after(Instant{24h}, jumping) > Instant{24h}, "the next turn is later");
  }
  const Result<format::Value> document = format::parse_yaml(text, "fuzz");
  if (!document) return;
  control::Cluster cluster({}, {}, Instant{});
  cluster.node_connected("n1", {.agent_id = "n1", .hardware = {.cpus = kOneCpu * 4, .memory = kGibibyte}}, {},
                         Instant{});
  if (Result<format::PipelineFile> file = format::read_pipeline(*document, "fuzz"))
    std::ignore = cluster.submit_pipeline(std::move(file->pipeline), {}, Instant{});
  if (ServiceSpec spec; format::decode(format::Reader(format::Reader::From::kPerson), *document, spec))
    std::ignore = cluster.apply_service(std::move(spec), {}, Instant{});
  cluster.decide(Instant{}, 20);
}

void try_as_job(const Result<format::Value>& document) {
  JobSpec spec;
  if (!document || !format::decode(format::Reader(format::Reader::From::kPerson), *document, spec)) return;

  control::Cluster cluster({.topology = {"rack"}}, {}, Instant{});
  const Hardware hardware{.cpus = kOneCpu * 64,
                          .memory = kGibibyte * 512,
                          .gpus = {8},
                          .gpu_type = "h100",
                          .gpu_memory = kGibibyte * 80,
                          .mig = true};
  for (const char* name : {"n1", "n2"})
    cluster.node_connected(name, {.agent_id = name, .hardware = hardware}, {}, Instant{});
  const Result<JobId> id = cluster.submit({.spec = spec}, Instant{});
  if (!id) return;
  cluster.decide(Instant{}, 20);

  const std::string stored =
      format::to_json(cluster.find(*id)->whole_spec(), format::JsonWriter::Style::kExact);
  const Result<JobSpec> restored = format::from_json<JobSpec>(stored);
  invariant(restored && format::to_json(*restored, format::JsonWriter::Style::kExact) == stored,
            "an accepted job can be read back");
  const std::string record = format::to_json(*cluster.find(*id), format::JsonWriter::Style::kExact);
  invariant(format::from_json<Job>(record).has_value(), "and so can its record");
}

void job(std::string_view text) {
  try_as_job(format::parse_yaml(text, "input"));
  try_as_job(format::parse_json(text));
}

void config(std::string_view text) {
  std::ignore = sim::parse_scenario(text, "input");
  std::ignore = format::parse_config(text, "input");
}

// As a kubeconfig, and as a node with a gang of two such pods.
void kubernetes(std::string_view text) {
  std::ignore = kube::parse_kubeconfig(text, "/input");
  const Result<format::Value> object = format::parse_json_without(text, "managedFields");
  if (!object) return;
  control::Cluster cluster({.topology = {"rack"}}, {}, Instant{});
  kube::Mirror mirror;
  cluster.node_connected("n1", kube::report_of(mirror.nodes["n1"] = kube::read_node(*object), {}), {},
                         Instant{});
  mirror.claims["/claim"] = kube::read_claim(*object);
  mirror.volumes["volume"] = kube::read_volume(*object);
  mirror.storage_classes[""] = kube::read_storage_class(*object);
  const kube::PodInfo pod = kube::read_pod(*object, std::vector<std::string>{"muster"});
  if (!pod.wishes) return;
  const Result<kube::Draft> draft =
      kube::draft_of(pod, kube::read_pod_group(*object), mirror, cluster.policy());
  Result<JobSpec> spec =
      draft ? kube::spec_of(std::vector{*draft, *draft}, cluster.policy()) : std::unexpected(draft.error());
  const Result<JobId> id = spec ? cluster.submit({.spec = *spec}, Instant{}) : std::unexpected(spec.error());
  if (!id) return;
  cluster.decide(Instant{}, 20);
  std::ignore = cluster.reason(*cluster.find(*id), Instant{});
  invariant(format::from_json<JobSpec>(format::to_json(*spec, format::JsonWriter::Style::kExact)).has_value(),
            "an accepted job of pods can be read back");
}

void topology(std::string_view text) {
  Config into;
  std::ignore = format::import_topology(text, "input", into);
}

void check_order(const Series& series) {
  for (Instant last = Instant::min(); const Series::Step& step : series.steps()) {
    invariant(last <= step.from && step.from < step.until, "a forecast's steps follow each other");
    last = step.until;
  }
}

void forecast(std::string_view text) {
  check_order(format::parse_grid_sheet(text, {}, Optimize::kCarbon).value_or(Series()));
  for (const GridService service :
       {GridService::kElectricityMaps, GridService::kWattTime, GridService::kBritishGrid})
    check_order(format::parse_grid_answer(service, text).value_or(format::GridAnswer{}).series);
}

}  // namespace

std::span<const Target> targets() {
  static constexpr std::array kTargets{Target{"host_list", host_list},
                                       Target{"duration", duration},
                                       Target{"sbatch", sbatch},
                                       Target{"format_string", format_string},
                                       Target{"trace", trace},
                                       Target{"protocol", agent_protocol},
                                       Target{"http", http},
                                       Target{"credentials", credentials},
                                       Target{"job", job},
                                       Target{"config", config},
                                       Target{"kubernetes", kubernetes},
                                       Target{"workflow", workflow},
                                       Target{"forecast", forecast},
                                       Target{"topology", topology}};
  return kTargets;
}

}  // namespace muster::fuzz
