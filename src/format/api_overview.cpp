#include "format/api_overview.h"

#include <array>

namespace muster::api {

GpuCounts& GpuCounts::operator+=(const GpuCounts& more) {
  using T = GpuCounts;
  for (MilliGpus T::* part : {&T::total, &T::allocated, &T::free, &T::offline, &T::unfit, &T::stranded,
                              &T::unhealthy, &T::measured, &T::busy})
    this->*part = this->*part + more.*part;
  return *this;
}

}  // namespace muster::api

namespace muster::format {

Names names_of(Tag<api::Trouble>) {
  using namespace std::string_view_literals;
  static constexpr std::array kNames{"storage"sv,        "nodes_down"sv, "unhealthy_gpus"sv,
                                     "failing_checks"sv, "drained"sv,    "stalled_jobs"sv,
                                     "doomed_jobs"sv,    "idle_jobs"sv,  "budgets"sv};
  return kNames;
}

const Record& record_of(Tag<api::GpuCounts>) {
  using T = api::GpuCounts;
  static const Record kRecord{
      "GpuCounts",
      {field<&T::total>("total", "The sum of allocated, free, offline and unfit"),
       field<&T::allocated>("allocated"), field<&T::free>("free"),
       field<&T::offline>("offline", "Unallocated, on nodes that take no work"),
       field<&T::unfit>("unfit", "Unallocated, and kept from work by a fault of their own"),
       field<&T::stranded>("stranded", "Of the free ones, those that the usual jobs can't use"),
       field<&T::unhealthy>("unhealthy", "Degrading or failed, whether allocated or not"),
       field<&T::measured>("measured", "Those that say how busy they are"),
       field<&T::busy>("busy", "The sum of their utilizations")}};
  return kRecord;
}

const Record& record_of(Tag<api::RecentWaits>) {
  using T = api::RecentWaits;
  static const Record kRecord{
      "RecentWaits",
      {field<&T::starts>("starts", "First starts in the last hour, up to the last 10,000"),
       field<&T::median>("median", "Seconds from their submission"), field<&T::p95>("p95")}};
  return kRecord;
}

const Record& record_of(Tag<api::Waiter>) {
  using T = api::Waiter;
  static const Record kRecord{
      "Waiter",
      {field<&T::job>("job"), field<&T::count>("count", "An array stands for its elements that wait"),
       field<&T::name>("name"), field<&T::user>("user"), field<&T::queue>("queue"), field<&T::gpus>("gpus"),
       field<&T::since>("since"), field<&T::reason>("reason")}};
  return kRecord;
}

const Record& record_of(Tag<api::Attention>) {
  using T = api::Attention;
  static const Record kRecord{
      "Attention",
      {field<&T::kind>("kind"), field<&T::count>("count"),
       field<&T::subjects>("subjects", "The first few nodes or jobs"), field<&T::text>("text")}};
  return kRecord;
}

const Record& record_of(Tag<api::Overview>) {
  using T = api::Overview;
  static const Record kRecord{
      "Overview",
      {field<&T::at>("at"), field<&T::gpus>("gpus"), field<&T::gpus_by_model>("gpus_by_model"),
       field<&T::cpus>("cpus"), field<&T::cpus_allocated>("cpus_allocated"),
       field<&T::nodes>("nodes", "How many are in each state"), field<&T::running>("running"),
       field<&T::waiting>("waiting", "For room or quota"),
       field<&T::blocked>("blocked", "Held, or waiting for other jobs or for a time"),
       field<&T::waits>("waits"),
       field<&T::longest_waiting>("longest_waiting", "Of the 500 oldest, the first that the caller may see"),
       field<&T::queues>("queues"),
       field<&T::attention>("attention", "The gravest first. Jobs only for one who sees all")}};
  return kRecord;
}

}  // namespace muster::format
