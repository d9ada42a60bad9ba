#include "slurm/tool.h"

#include <fmt/core.h>
#include <unistd.h>

#include "model/limits.h"
#include "model/version.h"
#include "os/log.h"

namespace muster::slurm {

Result<std::optional<Given>> Tool::parse(const OptionTable& table, Operands operands) {
  Result<Given> given = parse_options(table, arguments_, operands);
  if (!given) return misused(given.error());
  if (given->has("version")) {
    out_ = fmt::format("slurm {}\n", kVersion);
  } else if (given->has("help") || given->has("usage")) {
    out_ = fmt::format("{0} of muster {1}, which follows Slurm's manual for {0}. It takes:\n{2}", name_,
                       version(), options_text(table));
  } else {
    return std::move(*given);
  }
  return std::nullopt;
}

bool Tool::flush() {
  output_failed_ |= !os::write_all(STDOUT_FILENO, out_);
  out_.clear();
  return !output_failed_;
}

void Tool::say(std::string_view text) const {
  std::string lines = fmt::format("{}: ", name_);
  for (const std::string_view line : lines_in(text)) lines += os::printable(line) + "\n";
  std::ignore = os::write_all(STDERR_FILENO, lines);
}

std::unexpected<Error> Tool::misused(Error error) {
  if (name_ == "sbatch" || name_ == "srun" || name_ == "salloc") status_of_failure_ = 255;
  return std::unexpected(std::move(error));
}

Result<client::Client*> Tool::client() {
  if (!client_) {
    Result<client::Client> found = client::Client::find(loop_, "");
    MUSTER_TRY(found);
    client_.emplace(std::move(*found));
  }
  return &*client_;
}

Result<api::Site> Tool::site(bool with_sizes) {
  return call<api::Site>("GET", "/v1/site" + client::query_of(api::SiteQuery{.sizes = with_sizes}));
}

Result<std::vector<api::Node>> Tool::nodes() {
  MUSTER_TRY(client());
  Result<std::vector<api::Node>> all = client_->nodes();
  // Login nodes, and those that have never joined.
  if (all) std::erase_if(*all, [](const api::Node& node) { return node.cpus == MilliCpus{0}; });
  return all;
}

Result<> Tool::each_row(api::RowQuery query, const std::function<void(const api::JobRow&)>& on_row) {
  constexpr std::size_t kJobsInARequest = 300;  // They are in its first line, whose length is limited.
  MUSTER_TRY(client());
  const std::vector<JobRef> jobs = std::exchange(query.jobs, {});
  std::span<const JobRef> rest = jobs;
  do {
    const std::span<const JobRef> some = rest.first(std::min(rest.size(), kJobsInARequest));
    query.jobs.assign(some.begin(), some.end());
    rest = rest.subspan(some.size());
    Result<std::string> bytes = client_->fetch("/v1/rows" + client::query_of(query));
    MUSTER_TRY(bytes);
    MUSTER_TRY(api::read_rows(listings_.emplace_back(std::move(*bytes)), on_row));
  } while (!rest.empty());
  return {};
}

}  // namespace muster::slurm
