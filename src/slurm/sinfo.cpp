#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <ranges>

#include "format/ranges.h"
#include "format/slurm_variables.h"
#include "format/units.h"
#include "model/text.h"
#include "os/clock.h"
#include "slurm/columns.h"
#include "slurm/node_words.h"
#include "slurm/partitions.h"
#include "slurm/tool.h"
#include "slurm/values.h"

namespace muster::slurm {
namespace {

// Nodes of one partition that look alike in all that is shown.
struct Line {
  const api::Destination* partition = nullptr;
  bool is_default = false;
  std::vector<const api::Node*> nodes;
  std::size_t position = 0;  // Before the latest sort.

  [[nodiscard]] const api::Node& node() const { return *nodes.front(); }
};

// Those of the fields that sum a line's nodes up.
constexpr std::string_view kSums = "ACDFN";

std::string node_list(const Line& line) {
  std::vector<std::string> names;
  names.reserve(line.nodes.size());
  for (const api::Node* node : line.nodes) names.push_back(node->name);
  return format::host_list_text(names);
}

// Allocated/idle/other/total.
std::string census(const Line& line, bool of_cpus) {
  std::array<std::int64_t, 3> counts{};
  for (const api::Node* node : line.nodes) {
    const std::int64_t all = of_cpus ? format::whole_cpus(node->cpus) : 1;
    const std::int64_t used = std::min(format::whole_cpus(node->cpus_allocated), all);
    counts[0] += used;
    counts.at(takes_jobs(*node) ? 1 : 2) += all - used;
  }
  return fmt::format("{}/{}/{}/{}", counts[0], counts[1], counts[2], counts[0] + counts[1] + counts[2]);
}

std::string busy_and_idle(const Line& line) {
  const std::string all = census(line, false);
  return all.substr(0, all.find('/', all.find('/') + 1));
}

std::string limit_text(std::optional<Duration> limit, const char* none) {
  return limit ? short_duration(*limit) : none;
}
std::string mebibytes(std::int64_t bytes) { return std::to_string(bytes / kMebibyte.count); }

#define MUSTER_TEXT(expression) []([[maybe_unused]] const Line& line) { return std::string(expression); }

// clang-format off
constexpr auto kFields = std::to_array<Field<Line>>({
    {{"AllocMem", 0, "ALLOCMEM"}, MUSTER_TEXT(mebibytes(line.node().memory_allocated_bytes))},
    {{"AllocNodes", 'S', "ALLOCNODES"}, MUSTER_TEXT("all")},
    {{"Available", 'a', "AVAIL"}, MUSTER_TEXT("up")},
    {{"Cluster", 'V', "CLUSTER"}, MUSTER_TEXT("N/A")},
    {{"Comment", 0, "COMMENT"}, MUSTER_TEXT("(null)")},
    {{"Cores", 'Y', "CORES"}, MUSTER_TEXT(std::to_string(format::whole_cpus(line.node().cpus)))},
    {{"CPUs", 'c', "CPUS"}, MUSTER_TEXT(std::to_string(format::whole_cpus(line.node().cpus)))},
    {{"CPUsLoad", 'O', "CPU_LOAD"}, MUSTER_TEXT("N/A")},
    {{"CPUsState", 'C', "CPUS(A/I/O/T)"}, MUSTER_TEXT(census(line, true))},
    {{"DefaultTime", 'L', "DEFAULTTIME"}, MUSTER_TEXT(limit_text(line.partition->default_time, "n/a"))},
    {{"Disk", 'd', "TMP_DISK"}, MUSTER_TEXT("0")},
    {{"Extra", 0, "EXTRA"}, MUSTER_TEXT("(null)")},
    {{"Features", 'f', "AVAIL_FEATURES"}, MUSTER_TEXT(features_text(line.node()))},
    {{"features_act", 'b', "ACTIVE_FEATURES"}, MUSTER_TEXT(features_text(line.node()))},
    {{"FreeMem", 'e', "FREE_MEM"}, MUSTER_TEXT(mebibytes(line.node().memory_bytes - line.node().memory_allocated_bytes))},
    {{"Gres", 'G', "GRES"}, MUSTER_TEXT(gres_of(line.node()))},
    {{"GresUsed", 0, "GRES_USED"}, MUSTER_TEXT(used_gres_of(line.node()))},
    {{"Groups", 'g', "GROUPS"}, MUSTER_TEXT("all")},
    {{"MaxCPUsPerNode", 'B', "MAX_CPUS_PER_NODE"}, MUSTER_TEXT("UNLIMITED")},
    {{"Memory", 'm', "MEMORY"}, MUSTER_TEXT(mebibytes(line.node().memory_bytes))},
    {{"NodeAddr", 'o', "NODE_ADDR"}, MUSTER_TEXT(line.node().address)},
    {{"NodeAI", 'A', "NODES(A/I)"}, busy_and_idle},
    {{"NodeAIOT", 'F', "NODES(A/I/O/T)"}, MUSTER_TEXT(census(line, false))},
    {{"NodeHost", 'n', "HOSTNAMES"}, MUSTER_TEXT(line.node().name)},
    {{"NodeList", 'N', "NODELIST"}, node_list},
    {{"Nodes", 'D', "NODES"}, MUSTER_TEXT(std::to_string(line.nodes.size()))},
    {{"OverSubscribe", 'h', "OVERSUBSCRIBE"}, MUSTER_TEXT("NO")},
    {{"Partition", 'P', "PARTITION"}, MUSTER_TEXT(line.partition->name + (line.is_default ? "*" : ""))},
    {{"PartitionName", 'R', "PARTITION"}, MUSTER_TEXT(line.partition->name)},
    {{"Port", 0, "PORT"}, MUSTER_TEXT("N/A")},
    {{"PreemptMode", 'M', "PREEMPT_MODE"}, MUSTER_TEXT("N/A")},
    {{"PriorityJobFactor", 'I', "PRIO_JOB_FACTOR"}, MUSTER_TEXT("1")},
    {{"PriorityTier", 'p', "PRIO_TIER"}, MUSTER_TEXT("1")},
    {{"Reason", 'E', "REASON"}, MUSTER_TEXT(reason_of(line.node()).empty() ? "none" : reason_of(line.node()))},
    {{"Root", 'r', "ROOT"}, MUSTER_TEXT("no")},
    {{"Size", 's', "JOB_SIZE"}, MUSTER_TEXT("1-infinite")},
    {{"SocketCoreThread", 'z', "S:C:T"}, MUSTER_TEXT(fmt::format("1:{}:1", format::whole_cpus(line.node().cpus)))},
    {{"Sockets", 'X', "SOCKETS"}, MUSTER_TEXT("1")},
    {{"StateCompact", 't', "STATE"}, MUSTER_TEXT(state_of(line.node()).code)},
    {{"StateComplete", 0, "STATECOMPLETE"}, MUSTER_TEXT(format::lower_case(state_of(line.node()).flags))},
    {{"StateLong", 'T', "STATE"}, MUSTER_TEXT(state_of(line.node()).name)},
    {{"Threads", 'Z', "THREADS"}, MUSTER_TEXT("1")},
    {{"Time", 'l', "TIMELIMIT"}, MUSTER_TEXT(limit_text(line.partition->max_time, "infinite"))},
    {{"TimeStamp", 'H', "TIMESTAMP"}, MUSTER_TEXT(timestamp(line.node().drain ? line.node().drain->since : line.node().since))},
    {{"User", 'u', "USER"}, MUSTER_TEXT(line.node().drain ? line.node().drain->by : "Unknown")},
    {{"UserLong", 'U', "USER"}, MUSTER_TEXT(line.node().drain ? line.node().drain->by : "Unknown")},
    {{"Version", 'v', "VERSION"}, MUSTER_TEXT(kVersion)},
    {{"Weight", 'w', "WEIGHT"}, MUSTER_TEXT("1")},
});

OptionTable sinfo_options() {
  return {.honoured = {
              {"dead", 'd'}, {"format=", 'o', "FORMAT"}, {"Format=", 'O'}, {"list-reasons", 'R'}, {"long", 'l'},
              {"Node", 'N'}, {"nodes=", 'n'}, {"noheader", 'h'}, {"partition+", 'p', "PARTITION"},
              {"responding", 'r'}, {"sort=", 'S', "SORT"}, {"states+", 't'}, {"summarize", 's'}},
          .ignored = {{"all", 'a'}, {"clusters=", 'M'}, {"exact", 'e'}, {"federation"}, {"hide"}, {"local"},
                      {"noconvert"}, {"verbose", 'v'}},
          .refused = {{"iterate=", 'i'}, {"json?"}, {"reservation", 'T'}, {"yaml?"}}};
}
// clang-format on

std::string format_of(const Given& given, const api::Site& site, std::span<const api::Node> nodes) {
  if (given.has("format")) return given.text("format");
  std::size_t partition = 9;
  std::size_t node = 8;
  for (const api::Destination& each : partitions_of(site))
    partition = std::max(partition, each.name.size() + 1);
  for (const api::Node& each : nodes) node = std::max(node, each.name.size());
  if (given.has("list-reasons")) return "%20E %9u %19H %N";
  if (given.has("summarize")) return fmt::format("%{}P %.5a %.10l %.16F %N", partition);
  if (given.has("Node"))
    return fmt::format("%{}N %.6D %.{}P {}", node, partition,
                       given.has("long") ? "%.11T %.4c %.8z %.6m %.8d %.6w %.8f %20E" : "%6t");
  return fmt::format("%{}P %.5a %.10l {} %N", partition,
                     given.has("long") ? "%.10s %.4r %.8h %.10g %.6D %.11T" : "%.6D %.6t");
}

bool is_in_state(const api::Node& node, const std::string& wanted) {
  const NodeStateName state = state_of(node);
  return same_word(wanted, "all") || same_word(wanted, state.name) || same_word(wanted, state.code) ||
         (same_word(wanted, "drain") && node.drain) ||
         (same_word(wanted, "alloc") && node.state == api::NodeState::kBusy);
}

Result<> filter_nodes(const Given& given, std::vector<api::Node>& nodes) {
  std::vector<std::string> names;
  MUSTER_TRY(given.read("nodes", names, format::parse_host_list));
  const std::set<std::string> named(names.begin(), names.end());
  const std::vector<std::string> states = given.list("states");
  std::erase_if(nodes, [&](const api::Node& node) {
    return (!named.empty() && !named.contains(node.name)) ||
           (given.has("list-reasons") && reason_of(node).empty()) ||
           given.has(node.state == api::NodeState::kDown ? "responding" : "dead") ||
           (!states.empty() &&
            std::ranges::none_of(states, [&](const std::string& state) { return is_in_state(node, state); }));
  });
  return {};
}

// Equal ones keep their order.
void reorder(std::vector<Line>& lines, const std::function<bool(const Line&, const Line&)>& precedes) {
  for (std::size_t position = 0; Line & line : lines) line.position = position++;
  std::ranges::sort(lines, [&](const Line& a, const Line& b) {
    return precedes(a, b) || (!precedes(b, a) && a.position < b.position);
  });
}

std::vector<Line> lines_of(const Given& given, const api::Site& site, std::span<const api::Node> nodes,
                           const Printer<Line>& printer) {
  const std::vector<std::string> wanted = given.list("partition");
  const std::string usual = default_partition(site);
  std::vector<Line> lines;
  std::map<std::string, std::size_t> by_look;
  std::set<std::pair<std::size_t, const api::Node*>> placed;
  for (const api::Destination& partition : partitions_of(site)) {
    if (!wanted.empty() && std::ranges::count(wanted, partition.name) == 0) continue;
    for (const api::Node& node : nodes) {
      if (!is_in_partition(site, node, partition.name)) continue;
      const Line alone{.partition = &partition, .is_default = partition.name == usual, .nodes = {&node}};
      const std::string look =
          printer.key_of(alone, kSums) + (given.has("Node") ? node.name + " " + partition.name : "");
      const auto [line, is_new] = by_look.try_emplace(look, lines.size());
      if (is_new) lines.push_back({.partition = alone.partition, .is_default = alone.is_default});
      if (placed.emplace(line->second, &node).second) lines[line->second].nodes.push_back(&node);
    }
  }
  for (Line& line : lines) std::ranges::sort(line.nodes);
  if (given.has("Node"))
    reorder(lines, [](const Line& a, const Line& b) { return a.nodes.front() < b.nodes.front(); });
  return lines;
}

// By letters of the format, each with a minus if it is to descend. # is the order that they have.
Result<> sort_lines(std::vector<Line>& lines, std::string_view keys) {
  for (const std::string& key : list_in(keys) | std::views::reverse) {
    const auto* const field =
        std::ranges::find(kFields, key.back(), [](const auto& each) { return each.named.letter; });
    if (key.starts_with('#')) continue;
    if (field == kFields.end())
      return fail(ErrorCode::kInvalid, "Invalid sort specification: " + in_quotes(key));
    const bool descends = key.starts_with('-');
    reorder(lines, [&](const Line& a, const Line& b) {
      return NameOrder{}(field->text(descends ? b : a), field->text(descends ? a : b));
    });
  }
  return {};
}

}  // namespace

Result<int> sinfo(Tool& tool) {
  const OptionTable table = sinfo_options();
  Result<std::optional<Given>> parsed = tool.parse(table);
  MUSTER_TRY(parsed);
  if (!*parsed) return 0;
  Given& given = **parsed;
  given.fall_back_on(options_in_environment(table, "SINFO_"));
  const Result<api::Site> site = tool.site();
  MUSTER_TRY(site);
  Result<std::vector<api::Node>> nodes = tool.nodes();
  MUSTER_TRY(nodes);
  MUSTER_TRY(filter_nodes(given, *nodes));
  const Result<Printer<Line>> printer =
      given.has("Format")
          ? Printer<Line>::make(kFields, given.text("Format"), FormatKind::kNames)
          : Printer<Line>::make(kFields, format_of(given, *site, *nodes), FormatKind::kLetters);
  MUSTER_TRY(printer);
  std::vector<Line> lines = lines_of(given, *site, *nodes, *printer);
  MUSTER_TRY(sort_lines(lines, given.text("sort")));
  if (!given.has("noheader") && given.has("long")) tool.out() += date_line(os::now());
  if (!given.has("noheader")) printer->add_titles(tool.out());
  for (const Line& line : lines) printer->add(tool.out(), line);
  return 0;
}

}  // namespace muster::slurm
