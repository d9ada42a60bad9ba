#include "slurm/import.h"

#include <fmt/core.h>

#include <algorithm>

#include "format/config_file.h"
#include "format/config_loading.h"
#include "format/ranges.h"
#include "format/slurm_topology.h"
#include "format/units.h"
#include "os/files.h"
#include "slurm/options.h"
#include "slurm/values.h"

namespace muster::slurm {
namespace {

// Reads the line's value into `into` if it is about that key.
template <class T, class Parse>
Result<> carry(ConfLine& line, std::string_view key, T& into, const Parse& parse) {
  const std::optional<std::string> text = line.take(key);
  if (!text) return {};
  auto value = parse(*text);
  if (!value) return line.blame(value.error());
  into = std::move(*value);
  return {};
}

Result<Duration> parse_seconds(std::string_view text) {
  return format::parse_duration(std::string(text) + "s");
}

Result<JobId> parse_id(std::string_view text) {
  const Result<std::int64_t> id = format::parse_integer(text, 1, UINT32_MAX);
  MUSTER_TRY(id);
  return static_cast<JobId>(*id);
}

Result<> import_settings(std::span<ConfLine> conf, Config& config) {
  std::optional<Duration> grace;
  std::optional<Duration> half_life;
  for (ConfLine& line : conf) {
    if (line.is("NodeName") || line.is("PartitionName")) continue;
    config.slurm.cluster = line.take("ClusterName").value_or(config.slurm.cluster);
    MUSTER_TRY(carry(line, "DefMemPerCPU", config.slurm.memory_per_cpu, parse_memory));
    MUSTER_TRY(carry(line, "Licenses", config.resources, parse_licences));
    MUSTER_TRY(carry(line, "FirstJobId", config.first_job_id, parse_id));
    MUSTER_TRY(carry(line, "PriorityDecayHalfLife", half_life, parse_time_limit));
    MUSTER_TRY(carry(line, "KillWait", grace, parse_seconds));
    if (line.settings.front().value != "0")
      MUSTER_TRY(carry(line, "SlurmdTimeout", config.node_grace, parse_seconds));
    line.take("GresTypes");
  }
  config.usage_half_life = half_life.value_or(config.usage_half_life);
  for (QueueConfig& queue : config.queues) queue.rules.grace = grace;
  return {};
}

Result<> import_topology(const std::string& folder, Config& config) {
  const std::string path = folder + "/topology.conf";
  if (!os::exists(path)) return {};
  config.topology_file = os::absolute_path(path).value_or(path);
  Config tried = config;
  return format::load_topology(tried, "", [](const std::string& file) { return os::read_file(file); });
}

// JSON's strings are YAML's too, so no name can break out of its place.
std::string scalar_text(const std::string& text) {
  const bool is_plain =
      !text.empty() && text != "null" &&
      text.find_first_not_of("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._/") ==
          std::string::npos;
  return is_plain ? text : format::JsonWriter(format::JsonWriter::Style::kPublic).string(text).take();
}

bool is_void(const format::Value& value) {
  return value.kind != format::Value::Kind::kScalar && std::ranges::all_of(value.items, is_void);
}

// A list of maps has a block for each, and anything that holds only scalars one line.
void write_yaml(std::string& out, const format::Value& value, const std::string& indent) {
  using Kind = format::Value::Kind;
  if (value.kind == Kind::kScalar) {
    out += " " + scalar_text(value.text) + "\n";
    return;
  }
  const bool is_list = value.kind == Kind::kList;
  if (is_list && value.items.front().kind == Kind::kScalar) {
    for (const format::Value& item : value.items)
      out += (&item == value.items.data() ? " [" : ", ") + scalar_text(item.text);
    out += "]\n";
    return;
  }
  if (!out.ends_with('-') && !out.empty()) out += '\n';
  for (const format::Value& item : value.items) {
    if (is_void(item)) continue;
    out += (out.ends_with('-') ? " " : indent) + (is_list ? "-" : scalar_text(item.key) + ":");
    write_yaml(out, item, indent + "  ");
  }
}

// Only what differs from an empty file.
Result<std::string> yaml_of(const Config& config) {
  const auto document = [](const Config& of) {
    return format::parse_json(format::to_json(of, format::JsonWriter::Style::kExact),
                              format::kAnyNumberOfValues);
  };
  Result<format::Value> own = document(config);
  MUSTER_TRY(own);
  const format::Value usual = document({}).value();
  std::erase_if(own->items, [&](const format::Value& member) {
    const format::Value* same = usual.find(member.key);
    return member.kind == format::Value::Kind::kScalar && same != nullptr && same->text == member.text;
  });
  std::string yaml;
  write_yaml(yaml, *own, "");
  return yaml;
}

bool keeps_users_out(std::string_view key) {
  const std::string name = format::lower_case(key);
  return name.starts_with("allow") || name.starts_with("deny") || name == "allocnodes" || name == "reqresv";
}

void list_left_behind(std::span<const ConfLine> lines, std::vector<std::string>& all) {
  std::set<std::string> told;
  for (const ConfLine& line : lines) {
    for (const ConfLine::Setting& setting : line.settings) {
      const bool is_secret = format::lower_case(setting.key).ends_with("pass");
      std::string text =
          fmt::format("{}: {}={}", setting.where, setting.key, is_secret ? "..." : setting.value);
      if (line.is("PartitionName") && keeps_users_out(setting.key))
        text += " (check who may use this node set)";
      if (!setting.is_taken && told.insert(text).second) all.push_back(std::move(text));
    }
  }
}

}  // namespace

Result<Imported> import_cluster(const ImportSources& sources) {
  using Lines = Result<std::vector<ConfLine>>;
  const std::string folder = os::parent_of(os::absolute_path(sources.conf).value_or(sources.conf));
  Lines conf = read_conf(sources.conf);
  MUSTER_TRY(conf);
  Lines gres = os::exists(folder + "/gres.conf") ? read_conf(folder + "/gres.conf") : Lines();
  MUSTER_TRY(gres);
  Lines dump = sources.accounts.empty() ? Lines() : read_dump(sources.accounts);
  MUSTER_TRY(dump);

  Config config;
  MUSTER_TRY(import_nodes(*conf, *gres, config));
  if (config.nodes.empty())
    return fail(ErrorCode::kInvalid, sources.conf + " has no NodeName line",
                "give the slurm.conf of the controller");
  MUSTER_TRY(import_accounts(*dump, config));
  MUSTER_TRY(import_partitions(*conf, config));
  MUSTER_TRY(import_settings(*conf, config));
  MUSTER_TRY(import_topology(folder, config));
  if (!sources.usage.empty()) MUSTER_TRY(import_usage(sources.usage, sources.now, config));
  if (!sources.next_job_id.empty()) {
    const Result<JobId> id = parse_id(sources.next_job_id);
    if (!id) return Given::blame("next-job-id", id.error());
    config.first_job_id = *id;
  }

  Result<std::string> yaml = yaml_of(config);
  MUSTER_TRY(yaml);
  Imported imported{.yaml = std::move(*yaml)};
  for (const Lines* lines : {&conf, &gres, &dump}) list_left_behind(**lines, imported.left_behind);
  return imported;
}

}  // namespace muster::slurm
