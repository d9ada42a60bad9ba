// Gives each input to every parser of outside text. What one accepts must also survive the core and the
// store.
#include <cstdint>
#include <string_view>
#include <tuple>

#include "control/cluster.h"
#include "format/config_file.h"
#include "format/records.h"
#include "format/slurm_topology.h"
#include "net/http_message.h"
#include "protocol/endpoint.h"
#include "protocol/messages.h"
#include "sim/openb.h"
#include "sim/trace.h"
#include "slurm/directives.h"
#include "slurm/patterns.h"
#include "slurm/sizing.h"
#include "slurm/values.h"

namespace muster {
namespace {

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

  const std::string stored = format::to_json(*cluster.find(*id)->spec, format::JsonWriter::Style::kExact);
  const Result<JobSpec> restored = format::from_json<JobSpec>(stored);
  invariant(restored && format::to_json(*restored, format::JsonWriter::Style::kExact) == stored,
            "an accepted job can be read back");
  const std::string record = format::to_json(*cluster.find(*id), format::JsonWriter::Style::kExact);
  invariant(format::from_json<Job>(record).has_value(), "and so can its record");
}

void try_as_trace(std::string_view text) {
  const Result<sim::Trace> trace = sim::read_trace(text, "input");
  sim::Scenario scenario =
      sim::parse_scenario("nodes: [{names: 'n[1-2]', cpus: 8, memory: 8G, gpus: 'h100:8'}]", "cluster")
          .value();
  if (trace) sim::add_trace(scenario, *trace);
}

void try_as_slurm(std::string_view text) {
  std::ignore = slurm::parse_time_limit(text);
  std::ignore = slurm::parse_moment(text, Instant{});
  std::ignore = slurm::parse_dependencies(text);
  std::ignore = slurm::parse_gres(text);
  std::ignore = slurm::as_output_path(text, "user", false);
  const Result<slurm::Directives> directives = slurm::read_directives(text, "input");
  // These two name files.
  if (!directives || text.contains('/') || directives->options.has("nodefile")) return;
  if (const Result<slurm::Size> size = slurm::read_size(directives->options))
    std::ignore = slurm::lay_out(*size, {}, "");
}

void try_all(std::string_view text) {
  try_as_slurm(text);
  try_as_trace(text);
  std::ignore = sim::parse_scenario(text, "input");
  try_as_job(format::parse_yaml(text, "input"));
  try_as_job(format::parse_json(text));
  std::ignore = format::parse_config(text, "input");
  Config config;
  std::ignore = format::import_topology(text, "input", config);
  std::ignore = sim::read_openb_nodes(text, "input");
  std::ignore = protocol::parse_endpoint(text, text);
  std::ignore = net::url_decode(text);

  std::string request(text);
  std::ignore = net::HttpParser(net::HttpParser::Kind::kRequest).feed(request);

  protocol::FrameReader frames;
  frames.feed(std::string{0, 0, static_cast<char>(text.size() >> 8), static_cast<char>(text.size())});
  frames.feed(text);
  std::ignore = frames.next();
}

}  // namespace
}  // namespace muster

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  muster::try_all({reinterpret_cast<const char*>(data), size});
  return 0;
}
