#include "format/api_views.h"

namespace muster::format {

const Record& record_of(Tag<api::MapNode>) {
  using T = api::MapNode;
  static const Record kRecord{
      "MapNode",
      {field<&T::name>("name"), field<&T::state>("state"),
       field<&T::domains>("domains", "One for each level; empty where it has no label"),
       field<&T::gpu_type>("gpu_type"),
       field<&T::queue>(
           "queue",
           "For each GPU, the position of its queue; -1 if it is free. Of a shared one, its oldest job's"),
       field<&T::load>("load", "For each GPU, percent; -1 if it does not say"),
       field<&T::degrading>("degrading"), field<&T::failed>("failed"),
       field<&T::note>("note", "Why it is drained, or which check it fails")}};
  return kRecord;
}

const Record& record_of(Tag<api::Map>) {
  using T = api::Map;
  static const Record kRecord{"Map",
                              {field<&T::at>("at"), field<&T::levels>("levels", "The widest first"),
                               field<&T::queues>("queues"), field<&T::nodes>("nodes")}};
  return kRecord;
}

const Record& record_of(Tag<api::TimelineQuery>) {
  using T = api::TimelineQuery;
  static const Record kRecord{"TimelineQuery",
                              {field<&T::ahead>("ahead", "Default: 24h"),
                               field<&T::queue>("queue", "Only this queue's jobs, with all beneath it"),
                               field<&T::user>("user", "Only this user's jobs")}};
  return kRecord;
}

const Record& record_of(Tag<api::Bar>) {
  using T = api::Bar;
  static const Record kRecord{
      "Bar",
      {field<&T::job>("job"), field<&T::name>("name"), field<&T::user>("user"), field<&T::queue>("queue"),
       field<&T::gpus>("gpus"), field<&T::is_running>("is_running", "If not, room or quota is kept for it"),
       field<&T::start>("start", "Null if it waits for jobs without a time limit"),
       field<&T::end>("end", "At the latest; null without a time limit")}};
  return kRecord;
}

const Record& record_of(Tag<api::Timeline>) {
  using T = api::Timeline;
  static const Record kRecord{
      "Timeline",
      {field<&T::at>("at"), field<&T::bars>("bars", "Those that are reserved, and the 200 largest that run"),
       field<&T::more>("more", "Running jobs that have no bar"), field<&T::times>("times"),
       field<&T::running>("running",
                          "GPUs that are still held at each of those times, if jobs run to their limits"),
       field<&T::reserved>("reserved", "GPUs of the jobs that have a reserved start, likewise")}};
  return kRecord;
}

const Record& record_of(Tag<api::HistoryQuery>) {
  using T = api::HistoryQuery;
  static const Record kRecord{"HistoryQuery",
                              {field<&T::since>("since", "Default: an hour ago"),
                               field<&T::queue>("queue", "Default: the whole cluster")}};
  return kRecord;
}

const Record& record_of(Tag<api::HistoryPoint>) {
  using T = api::HistoryPoint;
  static const Record kRecord{
      "HistoryPoint",
      {field<&T::at>("at"), field<&T::used>("used", "GPUs, like the others"),
       field<&T::guarantee>("guarantee"), field<&T::borrowed>("borrowed"), field<&T::demand>("demand"),
       field<&T::busy>("busy", "Only for the whole cluster, and if its GPUs say")}};
  return kRecord;
}

const Record& record_of(Tag<api::History>) {
  using T = api::History;
  static const Record kRecord{"History", {field<&T::points>("points", "Each holds until the next")}};
  return kRecord;
}

const Record& record_of(Tag<api::GaugeQuery>) {
  using T = api::GaugeQuery;
  static const Record kRecord{"GaugeQuery", {field<&T::attempt>("attempt", "From 1; default: the latest")}};
  return kRecord;
}

const Record& record_of(Tag<api::GaugePoint>) {
  using T = api::GaugePoint;
  static const Record kRecord{"GaugePoint",
                              {field<&T::at>("at"), field<&T::utilization>("utilization", "Percent"),
                               field<&T::memory_bytes>("memory_bytes"), field<&T::watts>("watts"),
                               field<&T::nvlink_rate>("nvlink_rate", "Bytes sent in a second"),
                               field<&T::network_rate>("network_rate", "Likewise, over RDMA")}};
  return kRecord;
}

const Record& record_of(Tag<api::SpannedDomain>) {
  using T = api::SpannedDomain;
  static const Record kRecord{
      "SpannedDomain", {field<&T::level>("level"), field<&T::name>("name"), field<&T::ranks>("ranks")}};
  return kRecord;
}

const Record& record_of(Tag<api::Gauges>) {
  using T = api::Gauges;
  static const Record kRecord{"Gauges",
                              {field<&T::points>("points", "Means for one GPU, over equal intervals"),
                               field<&T::domains>("domains", "That its nodes are in, the widest first")}};
  return kRecord;
}

}  // namespace muster::format
