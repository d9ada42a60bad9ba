#include "slurm/job_filter.h"

#include <algorithm>
#include <array>

#include "format/ranges.h"
#include "format/units.h"
#include "os/users.h"

namespace muster::slurm {
namespace {

bool allows(const auto& wanted, std::string_view actual) {
  return wanted.empty() || std::ranges::count(wanted, actual) > 0;
}

std::string name_of(Uid uid) {
  const std::optional<os::Account> account = os::find_account(uid);
  return account ? account->user.name : std::to_string(std::to_underlying(uid));
}

}  // namespace

std::string own_user_name() { return name_of(os::own_uid()); }

Result<JobFilter> JobFilter::read(const Given& given, std::vector<StepName> named) {
  JobFilter filter;
  filter.named_ = std::move(named);
  for (const std::string& user : given.list("user")) {
    const Result<std::int64_t> uid = format::parse_integer(user, 0, UINT32_MAX);
    filter.users_.push_back(uid ? name_of(static_cast<Uid>(*uid)) : user);
  }
  if (given.has("me")) filter.users_ = {own_user_name()};
  filter.names_ = given.list("name");
  filter.partitions_ = given.list("partition");
  filter.accounts_ = given.list("account");
  filter.qos_ = given.list("qos");
  filter.reservations_ = given.list("reservation");
  filter.wckeys_ = given.list("wckey");
  MUSTER_TRY(given.read("nodelist", filter.nodes_, format::parse_host_list));
  MUSTER_TRY(given.read("states", filter.states_,
                        [](std::string_view text) { return parse_states(list_in(text)); }));
  return filter;
}

api::RowQuery JobFilter::query() const {
  api::RowQuery query{.users = users_, .names = names_};
  std::set<JobRef> jobs;
  for (const StepName& name : named_) jobs.insert(name.job);
  query.jobs.assign(jobs.begin(), jobs.end());
  return query;
}

bool JobFilter::passes(const JobRow& row) const {
  const auto is_its_account = [&](const std::string& name) { return same_word(name, account_of(row)); };
  if (!allows(partitions_, partition_of(row)) ||
      (!accounts_.empty() && std::ranges::none_of(accounts_, is_its_account)) ||
      !allows(states_, state_of(row).name))
    return false;
  if (!qos_.empty() || !reservations_.empty() || !wckeys_.empty()) {
    if (!allows(qos_, qos_of(row)) || !allows(reservations_, row.note("reservation")) ||
        !allows(wckeys_, row.note("wckey")))
      return false;
  }
  if (nodes_.empty()) return true;
  const std::vector<std::string> own =
      format::parse_host_list(row.node_list).value_or(std::vector<std::string>());
  return std::ranges::find_first_of(own, nodes_) != own.end();
}

bool JobFilter::chooses_any() const {
  return !states_.empty() || std::ranges::any_of(std::array{&users_, &names_, &partitions_, &accounts_, &qos_,
                                                            &reservations_, &wckeys_, &nodes_},
                                                 [](const auto* wanted) { return !wanted->empty(); });
}

bool is_of_job(const JobRow& row, const StepName& name) {
  return name.job == row.ref() || name.job == JobRef{.id = row.ref().id} ||
         name.job == JobRef{.id = static_cast<JobId>(row.id)};
}

bool is_among(const JobRow& step, std::span<const StepName> named) {
  return named.empty() || std::ranges::any_of(named, [&](const StepName& name) {
           return is_of_job(step, name) &&
                  (name.is_batch ? step.step == kBatchStep : name.step.value_or(step.step) == step.step);
         });
}

}  // namespace muster::slurm
