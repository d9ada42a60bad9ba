#include <array>

#include "format/records.h"

namespace muster::format {

using namespace std::string_view_literals;

Names names_of(Tag<ErrorCode>) {
  static constexpr std::array kNames{"invalid"sv,  "too_large"sv,       "never_fits"sv, "not_found"sv,
                                     "conflict"sv, "unauthenticated"sv, "forbidden"sv,  "unavailable"sv,
                                     "storage"sv,  "system"sv};
  return kNames;
}

Names names_of(Tag<JobState>) {
  static constexpr std::array kNames{"pending"sv, "running"sv,   "completed"sv, "failed"sv,
                                     "timeout"sv, "cancelled"sv, "rejected"sv};
  return kNames;
}

Names names_of(Tag<Outcome>) {
  static constexpr std::array kNames{"completed"sv, "failed"sv, "timeout"sv,  "cancelled"sv, "node_failed"sv,
                                     "preempted"sv, "moved"sv,  "requeued"sv, "resized"sv};
  return kNames;
}

Names names_of(Tag<Ending>) {
  static constexpr std::array kNames{"exited"sv,         "stopped"sv,      "timed_out"sv,  "out_of_memory"sv,
                                     "not_started"sv,    "unsupervised"sv, "node_fault"sv, "lost"sv,
                                     "over_gpu_share"sv, "mig_refused"sv,  "gpu_fault"sv,  "check_failed"sv,
                                     "unprepared"sv,     "replaced"sv};
  return kNames;
}

Names names_of(Tag<ReasonCode>) {
  static constexpr std::array kNames{"resources"sv,   "priority"sv, "quota"sv,   "dependency"sv,
                                     "unavailable"sv, "held"sv,     "backoff"sv, "deferred"sv,
                                     "rejected"sv,    "topology"sv};
  return kNames;
}

Names names_of(Tag<Claim>) {
  static constexpr std::array kNames{"filling"sv,      "priority"sv,    "reclaim"sv,    "rebalance"sv,
                                     "time_sharing"sv, "reservation"sv, "defragment"sv, "health"sv,
                                     "growth"sv,       "spot"sv};
  return kNames;
}

Names names_of(Tag<OutputStream>) {
  static constexpr std::array kNames{"stdout"sv, "stderr"sv};
  return kNames;
}

Names names_of(Tag<Milestone>) {
  static constexpr std::array kNames{"completed"sv, "failed"sv,     "ended"sv,
                                     "started"sv,   "same_index"sv, "namesakes"sv};
  return kNames;
}

Names names_of(Tag<ReasonDetail>) {
  static constexpr std::array kNames{"none"sv,   "by_admin"sv, "never_met"sv, "array_limit"sv,
                                     "budget"sv, "inputs"sv,   "pool"sv};
  return kNames;
}

Names names_of(Tag<SignalTarget>) {
  static constexpr std::array kNames{"all"sv, "program"sv, "steps"sv};
  return kNames;
}

Names names_of(Tag<RunsOn>) {
  static constexpr std::array kNames{"all"sv, "first"sv, "none"sv};
  return kNames;
}

Names names_of(Tag<Dialect>) {
  static constexpr std::array kNames{"torchrun"sv, "slurm"sv};
  return kNames;
}

Names names_of(Tag<OnStall>) {
  static constexpr std::array kNames{"warn"sv, "restart"sv, "stop"sv};
  return kNames;
}

Names names_of(Tag<EndsJob>) {
  static constexpr std::array kNames{"on_failure"sv, "always"sv, "never"sv};
  return kNames;
}

Names names_of(Tag<Stall::Kind>) {
  static constexpr std::array kNames{"silent"sv, "idle"sv};
  return kNames;
}

const Record& record_of(Tag<Error>) {
  static const Record kRecord{"Error",
                              {field<&Error::code>("code"), field<&Error::message>("message", "The cause"),
                               field<&Error::hint>("hint", "A way forward; may be empty")}};
  return kRecord;
}

const Record& record_of(Tag<User>) {
  static const Record kRecord{"User",
                              {field<&User::uid>("uid").as_required(), field<&User::gid>("gid").as_required(),
                               field<&User::name>("name"), field<&User::groups>("groups")}};
  return kRecord;
}

const Record& record_of(Tag<TaskId>) {
  static const Record kRecord{
      "TaskId",
      {field<&TaskId::job>("job"), field<&TaskId::attempt>("attempt"), field<&TaskId::rank>("rank")}};
  return kRecord;
}

const Record& record_of(Tag<TaskEnd>) {
  using T = TaskEnd;
  static const Record kRecord{
      "TaskEnd",
      {field<&T::cause>("cause"), field<&T::at>("at"), field<&T::exit_code>("exit_code"),
       field<&T::signal>("signal"), field<&T::message>("message"), field<&T::peak_memory>("peak_memory"),
       field<&T::cpu_ms>("cpu_ms"), field<&T::gpu>("gpu"), field<&T::xid>("xid")}};
  return kRecord;
}

const Record& record_of(Tag<Reason>) {
  static const Record kRecord{"Reason",
                              {field<&Reason::code>("code"), field<&Reason::text>("text"),
                               field<&Reason::jobs>("jobs", "Some of those in its way"),
                               field<&Reason::detail>("detail", "Tells apart some reasons of one code")}};
  return kRecord;
}

const Record& record_of(Tag<Displacement>) {
  using T = Displacement;
  static const Record kRecord{
      "Displacement",
      {field<&T::claim>("claim"), field<&T::by>("by", "The job that it made room for"),
       field<&T::text>("text"),
       field<&T::nodes>("nodes", "That were kept for it, if it only changed its size")}};
  return kRecord;
}

const Record& record_of(Tag<Extent>) {
  using T = Extent;
  static const Record kRecord{
      "Extent",
      {field<&T::level>("level"), field<&T::domains>("domains", "How many of that level the gang is in"),
       field<&T::fewest>("fewest", "That could hold it, were they all the largest and empty")}};
  return kRecord;
}

const Record& record_of(Tag<Task>) {
  using T = Task;
  static const Record kRecord{
      "StoredTask",
      {field<&T::node>("node"), field<&T::group>("group"), field<&T::gpus>("gpus"), field<&T::share>("share"),
       field<&T::mig_start>("mig_start"), field<&T::gpu_type>("gpu_type"), field<&T::cpus>("cpus"),
       field<&T::memory>("memory"), field<&T::end>("end"), field<&T::is_freed>("is_freed"),
       field<&T::pool>("pool")}};
  return kRecord;
}

const Record& record_of(Tag<Stop>) {
  static const Record kRecord{"Stop",
                              {field<&Stop::outcome>("outcome"), field<&Stop::signal>("signal"),
                               field<&Stop::grace>("grace"), field<&Stop::saves_first>("saves_first")}};
  return kRecord;
}

const Record& record_of(Tag<Stall>) {
  using T = Stall;
  static const Record kRecord{
      "Stall",
      {field<&T::kind>("kind"), field<&T::since>("since"),
       field<&T::stopped>("stopped", "For reaching its limit; until then, this is a warning")}};
  return kRecord;
}

const Record& record_of(Tag<Attempt>) {
  using T = Attempt;
  static const Record kRecord{"StoredAttempt",
                              {field<&T::start>("start"),
                               field<&T::end>("end"),
                               field<&T::outcome>("outcome"),
                               field<&T::stop>("stop"),
                               field<&T::failed_rank>("failed_rank"),
                               field<&T::displaced>("displaced"),
                               field<&T::fills>("fills"),
                               field<&T::leave_by>("leave_by"),
                               field<&T::saved>("saved"),
                               field<&T::master_address>("master_address"),
                               field<&T::master_port>("master_port"),
                               field<&T::ports>("ports"),
                               field<&T::tasks>("tasks"),
                               field<&T::extent>("extent"),
                               field<&T::steps>("steps"),
                               field<&T::steps_started>("steps_started"),
                               field<&T::result>("result"),
                               field<&T::suspended>("suspended"),
                               field<&T::suspended_for>("suspended_for"),
                               field<&T::retimed>("retimed"),
                               field<&T::queue_path>("queue_path"),
                               field<&T::project>("project"),
                               field<&T::halted>("halted"),
                               field<&T::stall>("stall"),
                               field<&T::last_word>("last_word"),
                               field<&T::is_shielded>("is_shielded")}};
  return kRecord;
}

const Record& record_of(Tag<Awaited>) {
  using T = Awaited;
  static const Record kRecord{"Awaited",
                              {field<&T::job>("job"), field<&T::on>("on"), field<&T::delay>("delay")}};
  return kRecord;
}

const Record& record_of(Tag<Hold>) {
  static const Record kRecord{"Hold", {field<&Hold::by>("by"), field<&Hold::by_admin>("by_admin")}};
  return kRecord;
}

const Record& record_of(Tag<ArrayProgress>) {
  using T = ArrayProgress;
  static const Record kRecord{
      "ArrayProgress",
      {field<&T::next_position>("next_position"), field<&T::made_early>("made_early"),
       field<&T::first_start>("first_start"), field<&T::running>("running"),
       field<&T::completed>("completed"), field<&T::failed>("failed"), field<&T::cancelled>("cancelled")}};
  return kRecord;
}

const Record& record_of(Tag<ArrayElement>) {
  static const Record kRecord{"ArrayElement",
                              {field<&ArrayElement::array>("array"), field<&ArrayElement::index>("index")}};
  return kRecord;
}

const Record& record_of(Tag<Job>) {
  using T = Job;
  static const Record kRecord{"StoredJob",
                              {field<&T::id>("id").as_required(),
                               field<&T::owner>("owner").as_required(),
                               field<&T::state>("state"),
                               field<&T::submit>("submit"),
                               field<&T::end>("end"),
                               field<&T::attempts>("attempts"),
                               field<&T::failures>("failures"),
                               field<&T::message>("message"),
                               field<&T::hold>("hold"),
                               field<&T::released>("released"),
                               field<&T::waiting_for>("waiting_for"),
                               field<&T::unmet>("unmet"),
                               field<&T::not_before>("not_before"),
                               field<&T::cancelled_by>("cancelled_by"),
                               field<&T::retry_at>("retry_at"),
                               field<&T::expected_left>("expected_left"),
                               field<&T::cancelling>("cancelling"),
                               field<&T::array>("array"),
                               field<&T::element>("element"),
                               field<&T::deferral>("deferral")}};
  return kRecord;
}

}  // namespace muster::format
