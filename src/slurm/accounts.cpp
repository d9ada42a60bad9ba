// sshare, and the calls of sacctmgr that only read. Queues are their accounts, and are open to every user.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "format/api_cluster.h"
#include "format/units.h"
#include "model/text.h"
#include "slurm/columns.h"
#include "slurm/scontrol.h"
#include "slurm/values.h"

namespace muster::slurm {
namespace {

struct Association {
  std::string cluster;
  std::string user;
  std::string default_account;
  std::string qos;
  QueueStatus queue;
  double shares = 0;  // Its part of the cluster, by weight,
  double usage = 0;   // and of what has been used.
};

std::string limits_text(const Quantities& limits) {
  std::vector<std::string> parts;
  for (const auto& [name, amount] : limits) {
    std::string tres = name == "cpus" ? "cpu" : name;
    if (name == "memory") tres = "mem";
    if (name.starts_with("gpus")) tres = name == "gpus" ? "gres/gpu" : "gres/gpu:" + name.substr(5);
    parts.push_back(fmt::format("{}={}", tres, to_text(amount)));
  }
  return joined(parts, ",");
}

std::string blank(const Association& /*row*/) { return {}; }

#define MUSTER_TEXT(expression) \
  []([[maybe_unused]] const Association& row) { return std::string(expression); }

// clang-format off
constexpr auto kFields = std::to_array<Field<Association>>({
    {{"Account"}, MUSTER_TEXT(row.queue.name)},
    {{"Cluster"}, MUSTER_TEXT(row.cluster)},
    {{"DefaultAccount", 0, "Def Acct"}, MUSTER_TEXT(row.default_account)},
    {{"DefaultQOS", 0, "Def QOS"}, MUSTER_TEXT("normal")},
    {{"EffectvUsage", 0, "", 13}, MUSTER_TEXT(fmt::format("{:.6f}", row.usage))},
    {{"FairShare"}, MUSTER_TEXT(fmt::format("{:.6f}", std::exp2(-row.usage / std::max(row.shares, 1e-9))))},
    {{"GrpTRES", 0, "", 13}, MUSTER_TEXT(limits_text(row.queue.limit))},
    {{"Name"}, MUSTER_TEXT(row.qos)},
    {{"NormShares", 0, "", 11}, MUSTER_TEXT(fmt::format("{:.6f}", row.shares))},
    {{"ParentName", 0, "Par Name"}, MUSTER_TEXT(row.queue.parent.empty() ? "root" : row.queue.parent)},
    {{"Partition"}, MUSTER_TEXT("")},
    {{"Priority"}, MUSTER_TEXT(to_text(row.queue.weight))},
    {{"QOS", 0, "", 20}, MUSTER_TEXT(row.qos)},
    {{"RawShares"}, MUSTER_TEXT(to_text(row.queue.weight))},
    {{"RawUsage", 0, "", 11}, MUSTER_TEXT(std::to_string(row.queue.past.contains("cpus") ? row.queue.past.at("cpus").count : 0))},
    {{"Share", 0, "", 9}, MUSTER_TEXT(to_text(row.queue.weight))},
    {{"User"}, MUSTER_TEXT(row.user)},
    // Slurm's other limits, which guides tell users to list. `muster queues` has those that there are.
    {{"Flags"}, blank}, {{"GraceTime"}, blank}, {{"GrpJobs"}, blank}, {{"GrpSubmitJobs"}, blank},
    {{"GrpTRESMins"}, blank}, {{"GrpTRESRunMins"}, blank}, {{"GrpWall"}, blank}, {{"MaxJobs"}, blank},
    {{"MaxJobsPA"}, blank}, {{"MaxJobsPerAccount"}, blank}, {{"MaxJobsPerUser"}, blank}, {{"MaxJobsPU"}, blank},
    {{"MaxNodes"}, blank}, {{"MaxSubmitJobs"}, blank}, {{"MaxSubmitJobsPerUser"}, blank}, {{"MaxSubmitPU"}, blank},
    {{"MaxTRES"}, blank}, {{"MaxTRESMins"}, blank}, {{"MaxTRESPA"}, blank}, {{"MaxTRESPerAccount"}, blank},
    {{"MaxTRESPerJob"}, blank}, {{"MaxTRESPerNode"}, blank}, {{"MaxTRESPerUser"}, blank}, {{"MaxTRESPU"}, blank},
    {{"MaxWall"}, blank}, {{"MaxWallDurationPerJob"}, blank}, {{"MinTRES"}, blank}, {{"Preempt"}, blank},
    {{"PreemptMode"}, blank}, {{"UsageFactor"}, blank},
});
// clang-format on

double gpus_or_cpus_used(const QueueStatus& queue) {
  for (const char* resource : {"gpus", "cpus"}) {
    if (queue.past.contains(resource)) return static_cast<double>(queue.past.at(resource).count);
  }
  return 0;
}

// One for each queue, or for a user one for each leaf.
Result<std::vector<Association>> associations(Tool& tool, const api::Site& site, const std::string& user) {
  const Result<api::QueueList> all = tool.call<api::QueueList>("GET", "/v1/queues");
  MUSTER_TRY(all);
  std::map<std::string, double> weights;  // Of each queue's children.
  double used = 0;
  for (const QueueStatus& queue : all->queues) {
    weights[queue.parent] += static_cast<double>(queue.weight.count);
    if (queue.parent.empty()) used += gpus_or_cpus_used(queue);
  }
  std::set<std::string> qos{"normal"};
  for (const auto& [name, priority] : site.slurm.qos) qos.insert(name);
  std::map<std::string, double> shares{{"", 1}};
  std::vector<Association> rows;
  for (const QueueStatus& queue : all->queues) {
    shares[queue.name] =
        shares[queue.parent] * static_cast<double>(queue.weight.count) / weights[queue.parent];
    if (!user.empty() && weights.contains(queue.name)) continue;
    rows.push_back({.cluster = site.slurm.cluster,
                    .user = user,
                    .default_account = site.default_queue,
                    .qos = joined(std::vector(qos.begin(), qos.end()), ","),
                    .queue = queue,
                    .shares = shares[queue.name],
                    .usage = used > 0 ? gpus_or_cpus_used(queue) / used : 0});
  }
  return rows;
}

Result<int> print(Tool& tool, const Given& given, std::string_view format,
                  std::span<const Association> rows) {
  const auto printer =
      Printer<Association>::make(kFields, format, FormatKind::kAccounting, LineStyle::for_accounting(given));
  MUSTER_TRY(printer);
  if (!given.has("noheader")) printer->add_titles(tool.out());
  const std::vector<std::string> accounts = given.list("accounts");
  for (const Association& row : rows) {
    const auto is_its_own = [&](const std::string& name) { return same_word(name, row.queue.name); };
    if (accounts.empty() || std::ranges::any_of(accounts, is_its_own)) printer->add(tool.out(), row);
  }
  return 0;
}

// The words after the entity: a name, `where`, and KEY=VALUE.
void read_conditions(Given& given, bool names_users) {
  for (const std::string& word : std::vector(given.words.begin() + 2, given.words.end())) {
    const std::string key = word.substr(0, word.find('='));
    const std::string value = word.substr(word.find('=') + 1);
    const bool is_name =
        key == word ? !same_word(word, "where") && !same_word(word, "tree") && !word.starts_with("with")
                    : abbreviates(key, "names", 1);
    if (is_name) given.set(names_users ? "users" : "accounts", value);
    for (const char* known : {"format", "users", "accounts"}) {
      if (key != word && abbreviates(key, known, 1)) given.set(known, value);
    }
  }
}

}  // namespace

Result<int> sshare(Tool& tool) {
  const Result<std::optional<Given>> parsed = tool.parse(
      {.honoured = {{"accounts+", 'A'},
                    {"format+", 'o'},
                    {"noheader", 'n'},
                    {"parsable", 'p'},
                    {"parsable2", 'P'},
                    {"users=", 'u'},
                    {"Users", 'U'}},
       .ignored = {{"all", 'a'}, {"clusters=", 'M'}, {"long", 'l'}, {"partition", 'm'}, {"verbose", 'v'}}});
  MUSTER_TRY(parsed);
  if (!*parsed) return 0;
  const Given& given = **parsed;
  const Result<api::Site> site = tool.site();
  MUSTER_TRY(site);
  const std::string user = given.has("users") ? given.text("users") : site->user;
  const auto rows = associations(tool, *site, given.has("Users") || given.has("users") ? user : "");
  MUSTER_TRY(rows);
  return print(tool, given,
               given.has("format") ? given.text("format")
                                   : "Account%-20,User,RawShares,NormShares,RawUsage,EffectvUsage,FairShare",
               *rows);
}

Result<int> sacctmgr(Tool& tool) {
  Result<std::optional<Given>> parsed =
      tool.parse({.honoured = {{"noheader", 'n'}, {"parsable", 'p'}, {"parsable2", 'P'}},
                  .ignored = {{"associations", 's'}, {"immediate", 'i'}, {"quiet", 'Q'}, {"readonly", 'r'}}});
  MUSTER_TRY(parsed);
  if (!*parsed) return 0;
  Given& given = **parsed;
  if (given.words.size() < 2 ||
      (!abbreviates(given.words[0], "list", 1) && !abbreviates(given.words[0], "show", 2)))
    return fail(ErrorCode::kInvalid, "it can only list users, accounts, associations, clusters and qos",
                "queues are changed in the configuration file");
  const std::string entity = given.words[1];
  const bool of_users = abbreviates(entity, "users", 1) || abbreviates(entity, "associations", 2);
  read_conditions(given, of_users);
  const Result<api::Site> site = tool.site();
  MUSTER_TRY(site);
  const auto list = [&](const char* usual, std::span<const Association> rows) {
    return print(tool, given, given.has("format") ? given.text("format") : usual, rows);
  };
  if (abbreviates(entity, "clusters", 2))
    return list("Cluster", std::vector<Association>{{.cluster = site->slurm.cluster}});
  if (abbreviates(entity, "qos", 1)) {
    std::map<std::string, int> levels = site->slurm.qos;
    levels.emplace("normal", 0);
    std::vector<Association> rows;
    rows.reserve(levels.size());
    for (const auto& [name, priority] : levels)
      rows.push_back({.qos = name, .queue = {.name = name, .weight = {Quantity::kOne * priority}}});
    return list("Name,Priority", rows);
  }
  if (!of_users && !abbreviates(entity, "accounts", 2))
    return fail(ErrorCode::kInvalid, "muster has no " + in_quotes(entity));
  const std::string user = given.has("users") ? given.text("users") : site->user;
  const auto rows = associations(tool, *site, of_users ? user : "");
  MUSTER_TRY(rows);
  return list(of_users ? "Cluster,Account,User,Share,GrpTRES,QOS" : "Account,ParentName", *rows);
}

}  // namespace muster::slurm
