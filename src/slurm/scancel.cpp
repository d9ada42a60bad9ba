#include <fmt/core.h>

#include <ranges>

#include "format/api_steps.h"
#include "format/units.h"
#include "model/limits.h"
#include "model/text.h"
#include "os/users.h"
#include "slurm/job_filter.h"
#include "slurm/tool.h"

namespace muster::slurm {
namespace {

// clang-format off
OptionTable scancel_options() {
  return {.honoured = {
              {"account=", 'A', "ACCOUNT"}, {"batch", 'b', "BATCH"}, {"full", 'f', "FULL"}, {"me"},
              {"name=", 'n', "NAME"}, {"jobname=", 0, "", "name"}, {"nodelist=", 'w'},
              {"partition=", 'p', "PARTITION"}, {"qos=", 'q', "QOS"}, {"quiet", 'Q'}, {"reservation=", 'R'},
              {"signal=", 's'}, {"state=", 't', "STATE", "states"}, {"user=", 'u', "USER"}, {"wckey=", 0, "WCKEY"}},
          .ignored = {{"clusters=", 'M'}, {"ctld"}, {"hurry", 'H'}, {"verbose", 'v'}},
          .refused = {{"interactive", 'i'}, {"sibling="}}};
}
// clang-format on

// Only its steps, if those were named.
void add_as_named(const JobRow& row, std::span<const StepName> named, std::vector<StepName>& chosen) {
  if (named.empty()) chosen.push_back({.job = row.ref()});
  for (StepName name : named) {
    if (!is_of_job(row, name)) continue;
    name.job = row.ref();
    chosen.push_back(name);
  }
}

// The jobs that pass the filter; if any were named, out of those.
Result<std::vector<StepName>> chosen_jobs(Tool& tool, const Given& given, const JobFilter& filter) {
  std::vector<StepName> chosen;
  const bool only_own = !os::is_root() && !given.has("user");
  // An array goes at once, unless the filter tells its elements apart.
  const bool by_element = given.has("states") || given.has("nodelist") || !filter.named().empty();
  MUSTER_TRY(tool.each_row(filter.query(), [&](const JobRow& row) {
    if (has_ended(row) || !filter.passes(row) || (only_own && row.uid != std::to_underlying(os::own_uid())))
      return;
    if (given.has("signal") && row.is(JobState::kPending)) return;
    if (by_element) {
      each_element(row, [&](const JobRow& element) { add_as_named(element, filter.named(), chosen); });
    } else if (chosen.empty() || chosen.back().job.id != row.ref().id) {
      chosen.push_back({.job = {.id = row.ref().id}});
    }
  }));
  return chosen;
}

Result<api::Job> signal_one(Tool& tool, const Given& given, const StepName& name,
                            std::optional<Signal> signal) {
  const std::string path = client::Client::job_path(name.job);
  if (name.step && !signal)
    return tool.call("POST", path + "/steps/cancel", client::body_of(api::StepCancel{.step = *name.step}));
  api::SignalRequest request{
      .signal = signal.value_or(Signal::kKill), .target = SignalTarget::kSteps, .step = name.step};
  if (given.has("batch") || name.is_batch) request.target = SignalTarget::kProgram;
  if (given.has("full")) request.target = SignalTarget::kAll;
  if (request.signal == Signal::kKill && request.target == SignalTarget::kSteps && !name.step)
    return tool.call("POST", path + "/cancel", client::body_of(api::CancelRequest{.grace = 0s}));
  return tool.call("POST", path + "/signal", client::body_of(request));
}

Result<std::vector<Error>> act_on(Tool& tool, const Given& given, std::span<const StepName> names) {
  std::optional<Signal> signal;
  MUSTER_TRY(given.read("signal", signal, format::parse_signal));
  std::vector<Error> refusals;
  std::vector<api::CancelMany> requests;
  // The last first, so that none gets to start in the room that an earlier one leaves.
  for (const StepName& name : names | std::views::reverse) {
    if (signal || name.step) {
      if (const Result<api::Job> done = signal_one(tool, given, name, signal); !done)
        refusals.push_back(done.error());
      continue;
    }
    if (requests.empty() || std::ssize(requests.back().jobs) == limits::kPage) requests.emplace_back();
    requests.back().jobs.push_back(name.job);
  }
  for (const api::CancelMany& request : requests) {
    const Result<api::Refusals> answer =
        tool.call<api::Refusals>("POST", "/v1/cancel", client::body_of(request));
    MUSTER_TRY(answer);
    refusals.insert(refusals.end(), answer->errors.begin(), answer->errors.end());
  }
  return refusals;
}

}  // namespace

Result<int> scancel(Tool& tool) {
  const OptionTable table = scancel_options();
  Result<std::optional<Given>> parsed = tool.parse(table);
  MUSTER_TRY(parsed);
  if (!*parsed) return 0;
  Given& given = **parsed;
  given.fall_back_on(options_in_environment(table, "SCANCEL_"));
  Result<std::vector<StepName>> names = parse_job_list(joined(given.words, ","));
  MUSTER_TRY(names);
  const Result<JobFilter> filter = JobFilter::read(given, *names);
  MUSTER_TRY(filter);
  if (names->empty() && !filter->chooses_any())
    return fail(ErrorCode::kInvalid, "No job identification provided");
  if (filter->chooses_any()) names = chosen_jobs(tool, given, *filter);
  MUSTER_TRY(names);

  const Result<std::vector<Error>> refusals = act_on(tool, given, *names);
  MUSTER_TRY(refusals);
  int status = 0;
  for (const Error& refusal : *refusals) {
    // Code that clears up cancels what may long be gone.
    const bool is_gone = refusal.code == ErrorCode::kNotFound || refusal.code == ErrorCode::kConflict;
    if (!is_gone || !given.has("quiet")) tool.say("error: Kill job error: " + refusal.message);
    if (!is_gone) status = 1;
  }
  return status;
}

}  // namespace muster::slurm
