#include "format/api_cluster.h"

#include <algorithm>
#include <array>

namespace muster::api {
namespace {

Gpu view_of(const GpuCard& card, int index, std::span<const GpuReading> readings) {
  Gpu view{.index = index,
           .uuid = card.uuid,
           .name = card.name,
           .memory_bytes = card.memory.count,
           .pci = card.pci,
           .numa_node = card.numa_node,
           .fault = card.fault,
           .nic = card.nic,
           .mig_instances = card.instances};
  if (const auto reading = std::ranges::find(readings, card.uuid, &GpuReading::uuid);
      reading != readings.end()) {
    view.utilization = reading->utilization;
    view.temperature = reading->temperature;
    view.watts = reading->watts;
    if (reading->memory_used) view.memory_used_bytes = reading->memory_used->count;
  }
  return view;
}

std::vector<std::string> mig_profiles_of(const Hardware& hardware) {
  std::vector<std::string> names;
  for (const int card : hardware.working_gpus().indices()) {
    for (const MigInstance& instance : hardware.instances_on(card)) {
      if (std::ranges::count(names, instance.profile) == 0) names.push_back(instance.profile);
    }
  }
  return names;
}

}  // namespace

NodeState state_of(const muster::Node& node, bool busy) {
  if (node.is_in(Machine::Phase::kOff)) return NodeState::kOff;
  if (node.is_in(Machine::Phase::kStarting)) return NodeState::kStarting;
  if (node.is_in(Machine::Phase::kStopping) || (node.machine && node.machine->reclaim_at))
    return NodeState::kStopping;
  if (node.presence == Presence::kDown) return NodeState::kDown;
  if (node.presence == Presence::kRecovering) return NodeState::kRecovering;
  if (node.drain) return busy ? NodeState::kDraining : NodeState::kDrained;
  return busy ? NodeState::kBusy : NodeState::kIdle;
}

Node view_of(const muster::Node& node, const NodeUse& use, std::span<const TaskId> tasks,
             std::span<const GpuReading> readings) {
  const Hardware& hardware = node.hardware;
  Node view{.name = node.name,
            .state = state_of(node, !tasks.empty()),
            .since = node.since,
            .drain = node.drain,
            .machine = node.machine,
            .address = node.address,
            .version = node.report.version,
            .kubernetes = hardware.runs_pods,
            .labels = node.labels,
            .taints = node.taints,
            .cpus = hardware.cpus,
            .cpus_allocated = use.held.cpus,
            .memory_bytes = hardware.memory.count,
            .memory_allocated_bytes = use.held.memory.count,
            .numa = hardware.numa,
            .gpus = hardware.working_gpus().size(),
            .gpus_allocated = use.gpus,
            .gpus_stranded = use.stranded,
            .share_limit = hardware.share_limit,
            .mig_profiles = mig_profiles_of(hardware),
            .pins_cpus = node.pins_cpus,
            .gpu_type = hardware.gpu_type,
            .gpu_memory_bytes = hardware.gpu_memory.count,
            .gpus_declared = hardware.gpus > Gpus{0} && hardware.cards.empty() && !hardware.runs_pods,
            .gpu_links = hardware.gpu_links,
            .gpu_health = node.report.health.gpus,
            .failing_checks = node.report.health.failing,
            .awaits_reboot = node.reboot.has_value(),
            .is_lost = node.is_lost,
            .resources = hardware.resources,
            .warnings = node.warnings};
  for (int index = 0; const GpuCard& card : hardware.cards)
    view.cards.push_back(view_of(card, index++, readings));
  for (Gpu& card : view.cards) {
    if (const GpuHealth* health = node.report.health.find_gpu(card.index)) card.score = health->score;
  }
  for (const TaskId& task : tasks) view.jobs.push_back(task.job);
  view.jobs.erase(std::ranges::unique(view.jobs).begin(), view.jobs.end());
  std::erase_if(view.labels, [](const auto& label) {
    return label.first == kNodeNameLabel || label.first == kClusterLabel;
  });
  return view;
}

}  // namespace muster::api

namespace muster::format {

Names names_of(Tag<api::NodeState>) {
  using namespace std::string_view_literals;
  static constexpr std::array kNames{"idle"sv, "busy"sv, "draining"sv, "drained"sv, "recovering"sv,
                                     "down"sv, "off"sv,  "starting"sv, "stopping"sv};
  return kNames;
}

const Record& record_of(Tag<api::Gpu>) {
  using T = api::Gpu;
  static const Record kRecord{
      "Gpu",
      {field<&T::index>("index"), field<&T::uuid>("uuid"), field<&T::name>("name"),
       field<&T::memory_bytes>("memory_bytes"), field<&T::pci>("pci"), field<&T::numa_node>("numa_node"),
       field<&T::fault>("fault", "Why no job gets it, if so"),
       field<&T::utilization>("utilization", "Percent, at the last heartbeat"),
       field<&T::memory_used_bytes>("memory_used_bytes"), field<&T::temperature>("temperature", "Celsius"),
       field<&T::watts>("watts"), field<&T::score>("score", "Of its health, from 100 down to 0"),
       field<&T::nic>("nic", "The nearest network card for RDMA"),
       field<&T::mig_instances>("mig_instances", "Those that an administrator made")}};
  return kRecord;
}

const Record& record_of(Tag<api::Domain>) {
  using T = api::Domain;
  static const Record kRecord{
      "Domain", {field<&T::level>("level"), field<&T::name>("name", "Empty if the node is its own")}};
  return kRecord;
}

const Record& record_of(Tag<api::Node>) {
  using T = api::Node;
  static const Record kRecord{
      "Node",
      {field<&T::name>("name").as_required(),
       field<&T::state>("state").as_required(),
       field<&T::since>("since", "When it last connected or went down"),
       field<&T::machine>("machine", "If it is in a pool"),
       field<&T::drain>("drain"),
       field<&T::address>("address", "Its MASTER_ADDR"),
       field<&T::version>("version", "Of its agent"),
       field<&T::kubernetes>("kubernetes", "It runs pods, and has no agent"),
       field<&T::labels>("labels"),
       field<&T::taints>("taints"),
       field<&T::domains>("domains", "Its place in the topology, the widest level first"),
       field<&T::cpus>("cpus"),
       field<&T::cpus_allocated>("cpus_allocated"),
       field<&T::memory_bytes>("memory_bytes"),
       field<&T::memory_allocated_bytes>("memory_allocated_bytes"),
       field<&T::numa>("numa"),
       field<&T::gpus>("gpus", "That jobs can get, while they are healthy"),
       field<&T::gpus_allocated>("gpus_allocated"),
       field<&T::gpus_stranded>("gpus_stranded", "Free, but of no use to the jobs that usually come"),
       field<&T::share_limit>("share_limit", "What keeps a job within its share of a GPU"),
       field<&T::mig_profiles>("mig_profiles", "That a job can ask for here"),
       field<&T::pins_cpus>("pins_cpus"),
       field<&T::gpu_type>("gpu_type"),
       field<&T::gpu_memory_bytes>("gpu_memory_bytes", "Of each GPU; 0 if unknown"),
       field<&T::gpus_declared>("gpus_declared", "Its GPUs are declared, not found"),
       field<&T::gpu_links>("gpu_links", "NVLink islands"),
       field<&T::cards>("cards", "The GPUs that were found"),
       field<&T::gpu_health>("gpu_health", "Of those with any evidence against them"),
       field<&T::failing_checks>("failing_checks"),
       field<&T::awaits_reboot>("awaits_reboot", "It is in a rolling reboot"),
       field<&T::is_lost>("is_lost", "It is down, and its jobs have been given up"),
       field<&T::resources>("resources", "The named ones"),
       field<&T::node_sets>("node_sets"),
       field<&T::jobs>("jobs", "That hold resources here"),
       field<&T::warnings>("warnings", "What the node can't enforce or find")}};
  return kRecord;
}

const Record& record_of(Tag<api::NodePage>) {
  using T = api::NodePage;
  static const Record kRecord{"NodePage",
                              {field<&T::nodes>("nodes", "By name"),
                               field<&T::next>("next", "Pass it as `after` for more; null at the end")}};
  return kRecord;
}

const Record& record_of(Tag<api::NodeQuery>) {
  using T = api::NodeQuery;
  static const Record kRecord{"NodeQuery",
                              {field<&T::after>("after", "Only nodes after this name"),
                               field<&T::limit>("limit", "Nodes on a page, up to 5000")}};
  return kRecord;
}

const Record& record_of(Tag<api::DrainRequest>) {
  static const Record kRecord{"DrainRequest",
                              {field<&api::DrainRequest::reason>("reason", "Shown beside the node")}};
  return kRecord;
}

const Record& record_of(Tag<api::RebootRequest>) {
  using T = api::RebootRequest;
  static const Record kRecord{
      "RebootRequest",
      {field<&T::nodes>("nodes"),
       field<&T::at_once>("at_once", "How many may be out of service for it; default: 1"),
       field<&T::reason>("reason", "Shown beside each node")}};
  return kRecord;
}

const Record& record_of(Tag<api::QueueList>) {
  static const Record kRecord{
      "QueueList",
      {field<&api::QueueList::queues>("queues", "Each before those beneath it"),
       field<&api::QueueList::warnings>("warnings", "What the known nodes can't bear out")}};
  return kRecord;
}

const Record& record_of(Tag<api::Reservation>) {
  using T = api::Reservation;
  static const Record kRecord =
      Record{
          "Reservation",
          {field<&T::jobs_in_the_way>("jobs_in_the_way", "They ran before it was made, and may run into it")}}
          .including(record_of(Tag<Booking>{}), MemberOf<&T::booking>::step);
  return kRecord;
}

const Record& record_of(Tag<api::ReservationList>) {
  static const Record kRecord{"ReservationList",
                              {field<&api::ReservationList::reservations>("reservations")}};
  return kRecord;
}

const Record& record_of(Tag<api::KubernetesStatus>) {
  using T = api::KubernetesStatus;
  static const Record kRecord{
      "KubernetesStatus",
      {field<&T::server>("server"), field<&T::trouble>("trouble", "Why no pod is scheduled, if none is"),
       field<&T::pods_held>("pods_held",
                            "Those that are in no job, such as an incomplete gang's. Each says why"),
       field<&T::bindings>("bindings", "Since this server took the lead"),
       field<&T::evictions>("evictions")}};
  return kRecord;
}

const Record& record_of(Tag<api::Status>) {
  using T = api::Status;
  static const Record kRecord{
      "Status",
      {field<&T::version>("version"), field<&T::address>("address", "Where the server takes TCP"),
       field<&T::user>("user", "Who the server takes the caller for"), field<&T::admin>("admin"),
       field<&T::role>("role", "The highest that the caller has, in any queue"),
       field<&T::cluster_role>("cluster_role", "The one over the whole cluster"),
       field<&T::manages>("manages", "Beyond that, the queues whose jobs the caller may change"),
       field<&T::pin>("pin", "Of the server's key"),
       field<&T::job>("job", "If the caller has only this job's token"),
       field<&T::storage_error>("storage_error", "Why writes are refused, if they are"),
       field<&T::why_full>("why_full", "Why submissions are put off, if they are"),
       field<&T::store>("store", "SQLite or PostgreSQL"),
       field<&T::epoch>("epoch", "Rises each time that a server takes the lead"),
       field<&T::kubernetes>("kubernetes", "If it schedules a cluster's pods")}};
  return kRecord;
}

const Record& record_of(Tag<api::Reloaded>) {
  static const Record kRecord{
      "Reloaded", {field<&api::Reloaded::file>("file"), field<&api::Reloaded::warnings>("warnings")}};
  return kRecord;
}

const Record& record_of(Tag<api::Join>) {
  static const Record kRecord{"Join",
                              {field<&api::Join::server>("server"), field<&api::Join::token>("token"),
                               field<&api::Join::expires>("expires")}};
  return kRecord;
}

const Record& record_of(Tag<api::Failure>) {
  static const Record kRecord{"Failure", {field<&api::Failure::error>("error").as_required()}};
  return kRecord;
}

}  // namespace muster::format
