#include "format/api_reach.h"

namespace muster::format {

const Record& record_of(Tag<api::PoolList>) {
  using T = api::PoolList;
  static const Record kRecord{"PoolList", {field<&T::pools>("pools"), field<&T::currency>("currency")}};
  return kRecord;
}

const Record& record_of(Tag<api::GridPoint>) {
  using T = api::GridPoint;
  static const Record kRecord{
      "GridPoint", {field<&T::from>("from"), field<&T::until>("until"), field<&T::value>("value")}};
  return kRecord;
}

const Record& record_of(Tag<api::GridOutlook>) {
  using T = api::GridOutlook;
  static const Record kRecord{
      "GridOutlook",
      {field<&T::source>("source"), field<&T::trouble>("trouble", "With the last try to get it"),
       field<&T::good_until>("good_until", "Null if there is none, or it is stale"),
       field<&T::points>("points", "From now, for up to three days")}};
  return kRecord;
}

const Record& record_of(Tag<api::Grid>) {
  using T = api::Grid;
  static const Record kRecord{
      "Grid",
      {field<&T::carbon>("carbon", "In g/kWh; null unless it is configured"),
       field<&T::power_price>("power_price", "For a kWh; likewise"), field<&T::currency>("currency")}};
  return kRecord;
}

const Record& record_of(Tag<api::UndeliveredJob>) {
  using T = api::UndeliveredJob;
  static const Record kRecord{
      "UndeliveredJob",
      {field<&T::user>("user"), field<&T::name>("name"), field<&T::since>("since"),
       field<&T::trouble>("trouble", "With the last try"),
       field<&T::is_refused>("is_refused",
                             "After its submitter had been told to wait. It is not sent again")}};
  return kRecord;
}

const Record& record_of(Tag<api::Cluster>) {
  using T = api::Cluster;
  static const Record kRecord{
      "Cluster",
      {field<&T::name>("name"), field<&T::is_this>("is_this"), field<&T::server>("server"),
       field<&T::trouble>("trouble", "Why it did not answer, or does not let you in"),
       field<&T::undelivered>("undelivered", "Jobs that it has been given, and has yet to confirm")}};
  return kRecord;
}

const Record& record_of(Tag<api::ClusterList>) {
  static const Record kRecord{"ClusterList",
                              {field<&api::ClusterList::clusters>("clusters", "This one first")}};
  return kRecord;
}

const Record& record_of(Tag<api::BidList>) {
  static const Record kRecord{"BidList", {field<&api::BidList::bids>("bids", "The best first")}};
  return kRecord;
}

}  // namespace muster::format
