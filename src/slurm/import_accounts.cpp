#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "format/sheet.h"
#include "format/units.h"
#include "format/value.h"
#include "model/text.h"
#include "os/files.h"
#include "slurm/import.h"
#include "slurm/options.h"
#include "slurm/values.h"

namespace muster::slurm {
namespace {

// Slurm's users may be in any account, and muster's jobs only in a leaf.
std::string own_leaf_of(const std::string& account) { return account + "-own"; }

QueueConfig* find_queue(std::vector<QueueConfig>& queues, const std::string& name) {
  for (QueueConfig& queue : queues) {
    if (queue.name == name) return &queue;
    if (QueueConfig* beneath = find_queue(queue.queues, name)) return beneath;
  }
  return nullptr;
}

// cpu=8,mem=4G,gres/gpu:h100=2. Nothing if it has any that muster does not count.
std::optional<Quantities> limits_in(std::string_view text) {
  Quantities limits;
  for (const std::string& item : list_in(text)) {
    const std::string tres = item.substr(0, item.find('='));
    const std::string value = item.substr(item.find('=') + 1);
    const Result<Quantity> amount =
        format::parse_quantity(tres == "mem" ? to_text(parse_memory(value).value_or(Bytes{})) : value);
    std::string name = tres == "cpu" ? "cpus" : "";
    if (tres == "mem") name = "memory";
    if (tres == "gres/gpu") name = "gpus";
    if (tres.starts_with("gres/gpu:")) name = "gpus." + format::lower_case(tres.substr(9));
    if (!amount || name.empty()) return std::nullopt;
    limits[name] = *amount;
  }
  return limits;
}

Result<QueueConfig> queue_for(ConfLine& line) {
  QueueConfig queue{.name = line.take("Account").value()};
  if (const Result<Quantity> weight = format::parse_quantity(ConfLine(line).take("Fairshare").value_or(""));
      weight && weight->count > 0) {
    queue.weight = *weight;
    line.take("Fairshare");
  }
  if (const std::optional<Quantities> limits = limits_in(ConfLine(line).take("GrpTRES").value_or(""))) {
    queue.limit = *limits;
    line.take("GrpTRES");
  }
  const Result<std::optional<Duration>> longest =
      parse_time_limit(line.take("MaxWallDurationPerJob").value_or("0"));
  MUSTER_TRY(longest);
  queue.rules.max_time = *longest;
  if (const std::optional<std::string> jobs = line.take("MaxJobs")) {
    const Result<std::int64_t> most = format::parse_integer(*jobs, 0, INT32_MAX);
    MUSTER_TRY(most);
    queue.user_limit.running = static_cast<int>(*most);
  }
  for (const char* key : {"Description", "Organization"}) line.take(key);
  return queue;
}

void add_user(ConfLine& line, const std::string& parent, Config& config,
              std::map<std::string, std::string>& defaults) {
  const std::string user = line.take("User").value();
  defaults.emplace(user, line.take("DefaultAccount").value_or(parent));
  if (ConfLine(line).take("Fairshare") == "1") line.take("Fairshare");
  if (same_word(ConfLine(line).take("AdminLevel").value_or(""), "Administrator")) {
    line.take("AdminLevel");
    if (user != "root" && std::ranges::count(config.admins, user) == 0) config.admins.push_back(user);
  }
}

void set_default_queues(const std::map<std::string, std::string>& defaults, Config& config) {
  for (const auto& [user, account] : defaults) {
    QueueConfig* queue = find_queue(config.queues, account);
    if (queue == nullptr) continue;
    if (!queue->queues.empty()) {
      if (queue->queues.back().name != own_leaf_of(account))
        queue->queues.push_back({.name = own_leaf_of(account)});
      queue = &queue->queues.back();
    }
    queue->default_for.users.push_back(user);
  }
}

// Minutes of use, with older ones counting for less, as what was held on average.
PastUsage usage_in(std::string_view minutes, Duration half_life) {
  const double window = static_cast<double>(half_life / 1s) / 60 / std::numbers::ln2;
  PastUsage usage;
  for (const std::string& item : list_in(minutes)) {
    const std::string tres = item.substr(0, item.find('='));
    const double held =
        static_cast<double>(
            format::parse_integer(item.substr(item.find('=') + 1), 0, INT64_MAX).value_or(0)) /
        window;
    if (tres == "cpu") usage.micro_cpus = std::llround(held * 1e6);
    if (tres == "gres/gpu") usage.micro_gpus = std::llround(held * 1e6);
    if (tres == "mem") usage.bytes = std::llround(held * static_cast<double>(kMebibyte.count));
  }
  return usage;
}

Result<> add_account(ConfLine& line, const std::string& parent, Config& config) {
  Result<QueueConfig> queue = queue_for(line);
  if (!queue) return line.blame(queue.error());
  QueueConfig* above = find_queue(config.queues, parent);
  if (above == nullptr && parent != "root")
    return line.blame({.message = "its parent " + in_quotes(parent) + " is no account"});
  if (find_queue(config.queues, queue->name) == nullptr)
    (above == nullptr ? config.queues : above->queues).push_back(std::move(*queue));
  return {};
}

}  // namespace

Result<> import_accounts(std::span<ConfLine> dump, Config& config) {
  std::string parent = "root";
  std::map<std::string, std::string> defaults;
  for (ConfLine& line : dump) {
    if (line.is("Cluster")) {
      line.take("Cluster");
      line.take("Fairshare");
    } else if (line.is("Parent")) {
      parent = line.take("Parent").value();
    } else if (line.is("User")) {
      add_user(line, parent, config, defaults);
    } else if (line.is("QOS")) {
      const std::int64_t priority =
          format::parse_integer(line.take("Priority").value_or("0"), 0, UINT32_MAX).value_or(0);
      config.slurm.qos[line.take("QOS").value()] =
          static_cast<int>(std::min<std::int64_t>(priority, 1'000'000));
    } else if (line.is("Account")) {
      MUSTER_TRY(add_account(line, parent, config));
    }
    // So that jobs may name them. Who may, and what they limit, is listed as left behind.
    for (const std::string& qos : list_in(ConfLine(line).take("QOS").value_or(""))) {
      if (!qos.starts_with('-')) config.slurm.qos.emplace(qos.substr(qos.starts_with('+') ? 1 : 0), 0);
    }
  }
  set_default_queues(defaults, config);
  return {};
}

Result<> import_usage(const std::string& path, Instant now, Config& config) {
  const Result<std::string> saved = os::read_file(path);
  MUSTER_TRY(saved);
  const std::optional<format::Sheet> sheet =
      format::read_sheet(format::saved_text(*saved), [](const std::vector<std::string>& titles) {
        return std::ranges::all_of(std::array{"account", "user", "grptresraw"},
                                   [&](const char* title) { return std::ranges::count(titles, title) > 0; });
      });
  if (!sheet) {
    return fail(ErrorCode::kInvalid, path + ": it lacks the columns Account, User and GrpTRESRaw",
                "make it with `sshare -a -P -o Account,User,GrpTRESRaw`");
  }
  for (const format::SheetRow& row : sheet->rows) {
    const auto cell = [&](const char* title) {
      const std::size_t column = std::ranges::find(sheet->titles, title) - sheet->titles.begin();
      return column < row.cells.size() ? row.cells[column] : std::string();
    };
    const QueueConfig* queue = find_queue(config.queues, cell("account"));
    if (queue == nullptr) continue;
    PastUsage usage = usage_in(cell("grptresraw"), config.usage_half_life);
    usage.user = cell("user");
    usage.queue = usage.user.empty() || queue->queues.empty() ? queue->name : own_leaf_of(queue->name);
    usage.as_of = now;
    if (usage.micro_cpus > 0 && find_queue(config.queues, usage.queue) != nullptr)
      config.past_usage.push_back(std::move(usage));
  }
  return {};
}

}  // namespace muster::slurm
