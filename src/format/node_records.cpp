#include <array>

#include "format/records.h"

namespace muster::format {

Names names_of(Tag<ShareLimit>) {
  using namespace std::string_view_literals;
  static constexpr std::array kNames{"none"sv, "watched"sv, "mps"sv};
  return kNames;
}

const Record& record_of(Tag<MigInstance>) {
  using T = MigInstance;
  static const Record kRecord{
      "MigInstance",
      {field<&T::profile>("profile"), field<&T::start>("start", "Its first slice of memory, of 8"),
       field<&T::slices>("slices"), field<&T::uuid>("uuid")}};
  return kRecord;
}

const Record& record_of(Tag<Stranded>) {
  using T = Stranded;
  static const Record kRecord{
      "Stranded",
      {field<&T::cpus>("cpus", "GPUs that are short of CPUs"), field<&T::memory>("memory", "Short of memory"),
       field<&T::leftovers>("leftovers", "Parts of shared cards that are too small")}};
  return kRecord;
}

const Record& record_of(Tag<NumaNode>) {
  using T = NumaNode;
  static const Record kRecord{
      "NumaNode", {field<&T::index>("index"), field<&T::cpus>("cpus"), field<&T::memory>("memory")}};
  return kRecord;
}

const Record& record_of(Tag<GpuCard>) {
  using T = GpuCard;
  static const Record kRecord{
      "GpuCard",
      {field<&T::uuid>("uuid"), field<&T::name>("name"), field<&T::memory>("memory"), field<&T::pci>("pci"),
       field<&T::minor>("minor"), field<&T::numa_node>("numa_node"), field<&T::fault>("fault"),
       field<&T::nic>("nic"), field<&T::mig_mode>("mig_mode"), field<&T::instances>("instances")}};
  return kRecord;
}

const Record& record_of(Tag<Hardware>) {
  using T = Hardware;
  static const Record kRecord{
      "Hardware",
      {field<&T::cpus>("cpus"), field<&T::memory>("memory"), field<&T::numa>("numa"), field<&T::gpus>("gpus"),
       field<&T::gpu_type>("gpu_type"), field<&T::gpu_memory>("gpu_memory"),
       field<&T::gpu_links>("gpu_links"), field<&T::cards>("cards"), field<&T::resources>("resources"),
       field<&T::mig>("mig"), field<&T::share_limit>("share_limit"), field<&T::runs_pods>("runs_pods")}};
  return kRecord;
}

const Record& record_of(Tag<NodeDeclaration>) {
  using T = NodeDeclaration;
  static const Record kRecord{
      "NodeDeclaration",
      {field<&T::cpus>("cpus", "CPUs to offer; default: those found"),
       field<&T::memory>("memory", "Memory to offer; default: what is found"),
       field<&T::gpus>("gpus", "Declared GPUs, such as h100:8; default: those found"),
       field<&T::gpu_memory>("gpu_memory", "Memory of each GPU"),
       field<&T::gpu_links>("gpu_links", "NVLink islands, as lists of GPU indices"),
       field<&T::resources>("resources"), field<&T::labels>("labels", "Labels of the node"),
       field<&T::taints>("taints", "Only jobs that tolerate all of these run here"),
       field<&T::mig>("mig", "Its GPUs may be partitioned on demand"),
       field<&T::login>("login", "It offers nothing to jobs, and only lets its users reach the cluster"),
       field<&T::pin_cpus>("pin_cpus", "Whether jobs are pinned to CPUs; default: true"),
       field<&T::address>("address", "Where the other nodes of a gang reach this one")}};
  return kRecord;
}

const Record& record_of(Tag<NodeReport>) {
  using T = NodeReport;
  static const Record kRecord{
      "NodeReport",
      {field<&T::agent_id>("agent_id"), field<&T::boot_id>("boot_id"), field<&T::version>("version"),
       field<&T::generation>("generation"), field<&T::credential>("credential"),
       field<&T::hardware>("hardware"), field<&T::labels>("labels"), field<&T::taints>("taints"),
       field<&T::pinnable>("pinnable"), field<&T::address>("address"),
       field<&T::declared_address>("declared_address"), field<&T::interfaces>("interfaces"),
       field<&T::only_user>("only_user"), field<&T::warnings>("warnings"), field<&T::health>("health"),
       field<&T::is_cordoned>("is_cordoned")}};
  return kRecord;
}

Names names_of(Tag<Drain::Cause>) {
  using namespace std::string_view_literals;
  static constexpr std::array kNames{"admin"sv, "check"sv, "quarantine"sv, "fault"sv, "reboot"sv, "cordon"sv};
  return kNames;
}

const Record& record_of(Tag<Drain>) {
  using T = Drain;
  static const Record kRecord{
      "Drain",
      {field<&T::reason>("reason"), field<&T::by>("by"), field<&T::since>("since"), field<&T::cause>("cause"),
       field<&T::hook>("hook", "How its repair or reboot is going")}};
  return kRecord;
}

const Record& record_of(Tag<Strike>) {
  using T = Strike;
  static const Record kRecord{
      "Strike", {field<&T::submission>("submission"), field<&T::user>("user"), field<&T::at>("at")}};
  return kRecord;
}

const Record& record_of(Tag<Reboot>) {
  using T = Reboot;
  static const Record kRecord{
      "Reboot",
      {field<&T::reason>("reason"), field<&T::by>("by"), field<&T::at_once>("at_once"),
       field<&T::has_turn>("has_turn"), field<&T::from_boot>("from_boot")}};
  return kRecord;
}

const Record& record_of(Tag<Node>) {
  using T = Node;
  static const Record kRecord{
      "StoredNode",
      {field<&T::name>("name"), field<&T::report>("report"), field<&T::drain>("drain"),
       field<&T::mig_fault>("mig_fault"), field<&T::waived>("waived"), field<&T::strikes>("strikes"),
       field<&T::reboot>("reboot"), field<&T::chore>("chore"), field<&T::machine>("machine"),
       field<&T::cleared>("cleared"), field<&T::is_lost>("is_lost"), field<&T::is_revoked>("is_revoked")}};
  return kRecord;
}

}  // namespace muster::format
