// Commands about jobs that may be a peer's.
#include <algorithm>

#include "cli/commands.h"
#include "cli/terminal.h"
#include "format/units.h"
#include "model/text.h"

namespace muster::cli {

Result<int> in_each_cluster(const Invocation& invocation, ClientBody body) {
  net::Loop loop;
  const Result<client::Client> home = client::Client::find(loop, invocation.text("server"));
  MUSTER_TRY(home);
  const std::string usual = invocation.text("cluster");
  if (usual == kBestCluster || usual == kEveryCluster)
    return fail(ErrorCode::kInvalid, "--cluster must name one cluster here", "or write a job as CLUSTER:ID");

  std::vector<std::pair<std::string, std::vector<std::string>>> jobs_by_cluster;
  for (const std::string& word : invocation.words) {
    // east:4,5 are both east's.
    for (std::string cluster = usual; const std::string_view job : format::split(word, ',')) {
      const std::size_t colon = job.find(':');
      if (colon != std::string_view::npos) cluster = job.substr(0, colon);
      if (job.ends_with(':'))
        return fail(ErrorCode::kInvalid, in_quotes(job) + " names no job", "write it like east:12");
      auto group = std::ranges::find(jobs_by_cluster, cluster, [](const auto& each) { return each.first; });
      if (group == jobs_by_cluster.end()) group = jobs_by_cluster.insert(group, {cluster, {}});
      group->second.emplace_back(job.substr(colon + 1));
    }
  }
  if (jobs_by_cluster.size() <= 1 &&
      std::ranges::none_of(invocation.words, [](const std::string& word) { return word.contains(':'); })) {
    client::Client client = home->turned_to(usual);
    return body(client, invocation);
  }

  if (jobs_by_cluster.size() > 1 && invocation.has("json"))
    return fail(ErrorCode::kInvalid, "--json is for the jobs of one cluster at a time", "ask once for each");
  // One that can't be reached does not keep the others from their turn.
  int status = 0;
  for (auto& [cluster, jobs] : jobs_by_cluster) {
    client::Client client = home->turned_to(cluster);
    const Result<int> own = body(client, {.flags = invocation.flags, .words = std::move(jobs)});
    if (!own) report(own.error());
    if (status == 0) status = own.value_or(1);
  }
  return status;
}

}  // namespace muster::cli
