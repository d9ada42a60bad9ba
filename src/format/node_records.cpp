#include "format/records.h"

namespace muster::format {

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
       field<&T::numa_node>("numa_node"), field<&T::fault>("fault")}};
  return kRecord;
}

const Record& record_of(Tag<Hardware>) {
  using T = Hardware;
  static const Record kRecord{
      "Hardware",
      {field<&T::cpus>("cpus"), field<&T::memory>("memory"), field<&T::numa>("numa"), field<&T::gpus>("gpus"),
       field<&T::gpu_type>("gpu_type"), field<&T::gpu_memory>("gpu_memory"),
       field<&T::gpu_links>("gpu_links"), field<&T::cards>("cards"), field<&T::resources>("resources")}};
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
       field<&T::address>("address", "Where the other nodes of a gang reach this one")}};
  return kRecord;
}

const Record& record_of(Tag<NodeReport>) {
  using T = NodeReport;
  static const Record kRecord{
      "NodeReport",
      {field<&T::agent_id>("agent_id"), field<&T::boot_id>("boot_id"), field<&T::version>("version"),
       field<&T::hardware>("hardware"), field<&T::labels>("labels"), field<&T::address>("address"),
       field<&T::declared_address>("declared_address"), field<&T::interfaces>("interfaces"),
       field<&T::only_user>("only_user"), field<&T::warnings>("warnings")}};
  return kRecord;
}

const Record& record_of(Tag<Drain>) {
  static const Record kRecord{
      "Drain", {field<&Drain::reason>("reason"), field<&Drain::by>("by"), field<&Drain::since>("since")}};
  return kRecord;
}

const Record& record_of(Tag<Node>) {
  static const Record kRecord{
      "StoredNode",
      {field<&Node::name>("name"), field<&Node::report>("report"), field<&Node::drain>("drain")}};
  return kRecord;
}

}  // namespace muster::format
