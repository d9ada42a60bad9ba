#include "format/api_site.h"

namespace muster::format {

const Record& record_of(Tag<api::Destination>) {
  using T = api::Destination;
  static const Record kRecord{
      "Destination",
      {field<&T::name>("name"), field<&T::default_time>("default_time"), field<&T::max_time>("max_time")}};
  return kRecord;
}

const Record& record_of(Tag<api::NodeSize>) {
  using T = api::NodeSize;
  static const Record kRecord{"NodeSize",
                              {field<&T::cpus>("cpus"), field<&T::memory>("memory"), field<&T::gpus>("gpus"),
                               field<&T::gpu_type>("gpu_type"), field<&T::node_sets>("node_sets"),
                               field<&T::nodes>("nodes", "How many are of this size")}};
  return kRecord;
}

const Record& record_of(Tag<api::Site>) {
  using T = api::Site;
  static const Record kRecord{
      "Site",
      {field<&T::slurm>("slurm"), field<&T::user>("user", "The caller"),
       field<&T::node>("node", "Whose agent carried the request, if any"),
       field<&T::default_queue>("default_queue", "The caller's"), field<&T::queues>("queues", "The leaves"),
       field<&T::node_sets>("node_sets"), field<&T::levels>("levels", "Of the topology, the widest first"),
       field<&T::resources>("resources", "Those that are counted cluster-wide"),
       field<&T::sizes>("sizes", "Only if they are asked for")}};
  return kRecord;
}

const Record& record_of(Tag<api::SiteQuery>) {
  static const Record kRecord{"SiteQuery",
                              {field<&api::SiteQuery::sizes>("sizes", "Include the sizes of the nodes")}};
  return kRecord;
}

}  // namespace muster::format
