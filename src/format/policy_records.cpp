// Queues, node sets, reservations, and what the scheduler has learned.
#include <array>
#include <utility>

#include "format/records.h"
#include "format/units.h"

namespace muster::format {

Names names_of(Tag<Order>) {
  using namespace std::string_view_literals;
  static constexpr std::array kNames{"fair"sv, "fifo"sv, "shortest"sv};
  return kNames;
}

const Record& record_of(Tag<Ageing>) {
  static const Record kRecord{"Ageing",
                              {field<&Ageing::every>("every").as_required(), field<&Ageing::up_to>("up_to")}};
  return kRecord;
}

const Record& record_of(Tag<UserLimit>) {
  using T = UserLimit;
  static const Record kRecord{
      "UserLimit", {field<&T::gpus>("gpus"), field<&T::running>("running"), field<&T::waiting>("waiting")}};
  return kRecord;
}

const Record& record_of(Tag<Audience>) {
  using T = Audience;
  static const Record kRecord{
      "Audience", {field<&T::users>("users"), field<&T::groups>("groups"), field<&T::queues>("queues")}};
  return kRecord;
}

const Record& record_of(Tag<QueueRules>) {
  using T = QueueRules;
  static const Record kRecord{
      "QueueRules",
      {field<&T::order>("order"), field<&T::priority_preemption>("priority_preemption"),
       field<&T::time_sharing>("time_sharing"), field<&T::min_runtime>("min_runtime"),
       field<&T::ageing>("ageing"), field<&T::default_time>("default_time"), field<&T::max_time>("max_time"),
       field<&T::grace>("grace"), field<&T::max_grace>("max_grace"), field<&T::max_silence>("max_silence"),
       field<&T::max_idle>("max_idle"), field<&T::max_priority>("max_priority")}};
  return kRecord;
}

const Record& record_of(Tag<QueueConfig>) {
  using T = QueueConfig;
  // Models are in lower case wherever they are named.
  const auto fold_models = [](Reader&, const Value&, void* record) {
    for (Quantities* quota : {&static_cast<T*>(record)->guarantee, &static_cast<T*>(record)->limit}) {
      for (const auto& [name, amount] : std::exchange(*quota, {}))
        quota->emplace(name.starts_with("gpus.") ? lower_case(name) : name, amount);
    }
  };
  static const Record kRecord =
      Record{"QueueConfig",
             {field<&T::name>("name").as_required(), field<&T::guarantee>("guarantee"),
              field<&T::limit>("limit"), field<&T::weight>("weight"), field<&T::user_limit>("user_limit"),
              field<&T::default_for>("default_for"), field<&T::allow>("allow"), field<&T::queues>("queues")},
             fold_models}
          .including(record_of(Tag<QueueRules>{}), MemberOf<&T::rules>::step);
  return kRecord;
}

const Record& record_of(Tag<NodeSet>) {
  using T = NodeSet;
  static const Record kRecord{
      "NodeSet",
      {field<&T::name>("name").as_required(), field<&T::nodes>("nodes").as_required(),
       field<&T::allow>("allow"), field<&T::default_time>("default_time"), field<&T::max_time>("max_time")}};
  return kRecord;
}

const Record& record_of(Tag<QueueStatus>) {
  using T = QueueStatus;
  static const Record kRecord{
      "Queue",
      {field<&T::name>("name").as_required(), field<&T::parent>("parent", "Empty at the top"),
       field<&T::order>("order"), field<&T::weight>("weight"), field<&T::guarantee>("guarantee"),
       field<&T::limit>("limit"), field<&T::used>("used"),
       field<&T::borrowed>("borrowed", "Used beyond its guarantee, of what it or a sibling is guaranteed"),
       field<&T::demand>("demand", "Of the jobs that wait for nothing but room or quota"),
       field<&T::past>("past", "Held on average, with older use counting for less"),
       field<&T::running>("running"), field<&T::waiting>("waiting")}};
  return kRecord;
}

const Record& record_of(Tag<Booking::Part>) {
  using T = Booking::Part;
  static const Record kRecord{"ReservedPart",
                              {field<&T::node>("node"), field<&T::gpus>("gpus", "Null for the whole node")}};
  return kRecord;
}

const Record& record_of(Tag<Booking>) {
  using T = Booking;
  static const Record kRecord{
      "Booking",
      {field<&T::name>("name").as_required(), field<&T::start>("start"), field<&T::end>("end"),
       field<&T::open_to>("open_to", "Nobody, for maintenance"), field<&T::parts>("parts"),
       field<&T::gpu_type>("gpu_type"), field<&T::by>("by")}};
  return kRecord;
}

const Record& record_of(Tag<BookingRequest>) {
  using T = BookingRequest;
  static const Record kRecord{
      "ReservationRequest",
      {field<&T::name>("name"), field<&T::start>("start", "Default: now"),
       field<&T::duration>("duration", "How long it lasts"), field<&T::nodes>("nodes", "Whole nodes"),
       field<&T::gpus>("gpus", "Or this many GPUs, on nodes that muster chooses"),
       field<&T::gpu_type>("gpu_type", "Of this model"), field<&T::users>("users", "For these users' jobs"),
       field<&T::queues>("queues", "For these queues' jobs"),
       field<&T::maintenance>("maintenance", "For no job at all")}};
  return kRecord;
}

const Record& record_of(Tag<PastUsage>) {
  using T = PastUsage;
  static const Record kRecord{
      "PastUsage",
      {field<&T::queue>("queue"), field<&T::user>("user"), field<&T::as_of>("as_of"),
       field<&T::micro_gpus>("micro_gpus"), field<&T::micro_cpus>("micro_cpus"), field<&T::bytes>("bytes")}};
  return kRecord;
}

const Record& record_of(Tag<SlurmWords>) {
  using T = SlurmWords;
  static const Record kRecord{
      "SlurmWords",
      {field<&T::cluster>("cluster"), field<&T::default_partition>("default_partition"),
       field<&T::qos>("qos"), field<&T::memory_per_cpu>("memory_per_cpu")}};
  return kRecord;
}

const Record& record_of(Tag<PastRun>) {
  using T = PastRun;
  static const Record kRecord{
      "PastRun",
      {field<&T::name>("name"), field<&T::size>("size"), field<&T::limit_s>("limit_s"), field<&T::ms>("ms")}};
  return kRecord;
}

const Record& record_of(Tag<RunHistory>) {
  static const Record kRecord{"RunHistory",
                              {field<&RunHistory::user>("user"), field<&RunHistory::runs>("runs")}};
  return kRecord;
}

}  // namespace muster::format
