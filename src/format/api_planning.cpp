#include "format/api_planning.h"

namespace muster::format {
namespace {

constexpr std::string_view kSince = "The start of the period; default: 7 days ago";
constexpr std::string_view kUntil = "Its end; default: now";

}  // namespace

const Record& record_of(Tag<api::CapacityQuery>) {
  using T = api::CapacityQuery;
  static const Record kRecord{"CapacityQuery",
                              {field<&T::since>("since", kSince), field<&T::until>("until", kUntil),
                               field<&T::queue>("queue", "Only this queue, with all beneath it")}};
  return kRecord;
}

const Record& record_of(Tag<api::Flow>) {
  using T = api::Flow;
  static const Record kRecord{
      "Flow",
      {field<&T::arrivals>("arrivals"), field<&T::departures>("departures"),
       field<&T::at_start>("at_start", "Jobs that were there then"), field<&T::at_end>("at_end"),
       field<&T::arrivals_per_hour>("arrivals_per_hour"),
       field<&T::mean_time>("mean_time", "The whole stay of those that left in the period, in seconds"),
       field<&T::mean_jobs>("mean_jobs", "Over time"),
       field<&T::mean_gpus>("mean_gpus", "That those asked for or held"),
       field<&T::predicted_jobs>("predicted_jobs", "By Little's law: the rate of arrivals times mean_time"),
       field<&T::error>("error", "Of that, as a part of mean_jobs"),
       field<&T::unsteady>("unsteady", "Why the period predicts nothing, if so")}};
  return kRecord;
}

const Record& record_of(Tag<api::Capacity>) {
  using T = api::Capacity;
  static const Record kRecord{
      "Capacity",
      {field<&T::since>("since"), field<&T::until>("until"),
       field<&T::gpus>("gpus", "That the cluster has now"),
       field<&T::line>("line", "Waiting alone. A job that is requeued arrives again"),
       field<&T::system>("system", "Waiting and running"), field<&T::notes>("notes")}};
  return kRecord;
}

const Record& record_of(Tag<api::OptIn>) {
  using T = api::OptIn;
  static const Record kRecord{
      "OptIn",
      {field<&T::spot>("spot", "Suppose that all batch jobs would take spot machines"),
       field<&T::deadline>("deadline", "Suppose this of those that have none, and a time limit within it"),
       field<&T::optimize>("optimize", "Suppose this of those that then have a deadline")}};
  return kRecord;
}

const Record& record_of(Tag<api::WhatIfRequest>) {
  using T = api::WhatIfRequest;
  static const Record kRecord = Record{
      "WhatIfRequest",
      {field<&T::since>("since", kSince), field<&T::until>("until", kUntil),
       field<&T::config>("config",
                         "The name, among `files`, of the other configuration; if absent, it stays as it is"),
       field<&T::files>(
           "files",
           "The text of that, of the peers and of the files that they name. The server's own are never read"),
       field<&T::add>("add", "This many more nodes like that one"),
       field<&T::without>("without", "Leave these nodes out"),
       field<&T::peers>(
           "peers",
           "The names, among `files`, of scenarios of other clusters. Each job goes where `auto` would send "
           "it")}}.including(record_of(Tag<api::OptIn>{}), MemberOf<&T::opt_in>::step);
  return kRecord;
}

const Record& record_of(Tag<api::Course>) {
  using T = api::Course;
  static const Record kRecord{
      "Course",
      {field<&T::nodes>("nodes"), field<&T::gpus>("gpus"),
       field<&T::started>("started", "Of the jobs that are compared"), field<&T::rejected>("rejected"),
       field<&T::preemptions>("preemptions"), field<&T::sent_to_peers>("sent_to_peers"),
       field<&T::mean_wait>("mean_wait",
                            "Seconds to the first start, or without one to the end of the period"),
       field<&T::p95_wait>("p95_wait"), field<&T::gpu_hours>("gpu_hours"),
       field<&T::gpu_utilization>("gpu_utilization", "Allocated, from 0 to 1"),
       field<&T::currency>("currency"),
       field<&T::cost>("cost", "What jobs are charged, if anything has a price"),
       field<&T::pool_bill>("pool_bill", "For the pools' nodes, also while they boot or idle"),
       field<&T::carbon_kg>("carbon_kg", "By gpu_watts, if the intensity is known")}};
  return kRecord;
}

const Record& record_of(Tag<api::PeerShare>) {
  using T = api::PeerShare;
  static const Record kRecord{"PeerShare",
                              {field<&T::name>("name", "Its federation's name for it, or else its file's"),
                               field<&T::jobs>("jobs"), field<&T::cost>("cost", "What it charges for those"),
                               field<&T::currency>("currency"), field<&T::carbon_kg>("carbon_kg")}};
  return kRecord;
}

const Record& record_of(Tag<api::Fortune>) {
  using T = api::Fortune;
  static const Record kRecord{
      "Fortune",
      {field<&T::name>("name"), field<&T::jobs>("jobs"),
       field<&T::real_wait>("real_wait", "The mean, in seconds"), field<&T::present_wait>("present_wait"),
       field<&T::other_wait>("other_wait"),
       field<&T::sooner>("sooner", "Jobs that start sooner in the other replay than in the present one"),
       field<&T::later>("later")}};
  return kRecord;
}

const Record& record_of(Tag<api::Fidelity>) {
  using T = api::Fidelity;
  static const Record kRecord{
      "Fidelity",
      {field<&T::tolerance>("tolerance",
                            "Two waits match if they differ by no more than these seconds, or by a tenth"),
       field<&T::matching>("matching", "The part of the jobs whose real and replayed waits do"),
       field<&T::mean_error>("mean_error", "Between those, in seconds")}};
  return kRecord;
}

const Record& record_of(Tag<api::WhatIf>) {
  using T = api::WhatIf;
  static const Record kRecord{
      "WhatIf",
      {field<&T::since>("since"), field<&T::until>("until"),
       field<&T::jobs>("jobs", "Those whose waits are compared"), field<&T::currency>("currency"),
       field<&T::real>("real", "What happened"), field<&T::present>("present", "Replayed as the cluster is"),
       field<&T::other>("other", "Replayed with the change"), field<&T::peers>("peers", "Their part in that"),
       field<&T::queues>("queues", "From the greatest gain to the greatest loss"),
       field<&T::users>("users", "Likewise"), field<&T::fidelity>("fidelity"), field<&T::notes>("notes")}};
  return kRecord;
}

}  // namespace muster::format
