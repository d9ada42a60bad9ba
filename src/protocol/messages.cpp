#include "protocol/messages.h"

#include <fmt/core.h>

#include <utility>

#include "format/records.h"

namespace muster::format {

const Record& record_of(Tag<OutputTail>) {
  using T = OutputTail;
  static const Record kRecord{
      "tail", {field<&T::stream>("stream"), field<&T::offset>("offset"), field<&T::text>("text")}};
  return kRecord;
}

const Record& record_of(Tag<GpuReading>) {
  using T = GpuReading;
  static const Record kRecord{
      "reading",
      {field<&T::uuid>("uuid"), field<&T::utilization>("utilization"), field<&T::memory_used>("memory_used"),
       field<&T::temperature>("temperature"), field<&T::watts>("watts"),
       field<&T::nvlink_rate>("nvlink_rate"), field<&T::network_rate>("network_rate")}};
  return kRecord;
}

const Record& record_of(Tag<GpuProcess>) {
  static const Record kRecord{"process",
                              {field<&GpuProcess::pid>("pid"), field<&GpuProcess::memory>("memory")}};
  return kRecord;
}

// A message's record bears the name that it has on the wire.
#define MUSTER_MESSAGE(Type, name, ...)               \
  const Record& record_of(Tag<protocol::Type>) {      \
    using T [[maybe_unused]] = protocol::Type;        \
    static const Record kRecord{name, {__VA_ARGS__}}; \
    return kRecord;                                   \
  }

MUSTER_MESSAGE(Unknown, "unknown")
MUSTER_MESSAGE(Ended, "ended", field<&T::task>("task"), field<&T::end>("end"), field<&T::tails>("tails"),
               field<&T::sent>("sent"), field<&T::started>("started"), field<&T::user>("user"),
               field<&T::gpus>("gpus"), field<&T::cards>("cards"))
MUSTER_MESSAGE(Hello, "hello", field<&T::node>("node"), field<&T::report>("report"),
               field<&T::running>("running"), field<&T::ended>("ended"))
MUSTER_MESSAGE(Welcome, "welcome", field<&T::cluster>("cluster"), field<&T::epoch>("epoch"),
               field<&T::keep_output>("keep_output"), field<&T::servers>("servers"), field<&T::pin>("pin"),
               field<&T::is_enrolled>("is_enrolled"))
MUSTER_MESSAGE(Care, "care", field<&T::gpu_interval>("gpu_interval"), field<&T::cleared>("cleared"),
               field<&T::checks>("checks"), field<&T::recheck>("recheck"), field<&T::chore>("chore"),
               field<&T::hook>("hook"), field<&T::hook_timeout>("hook_timeout"), field<&T::notice>("notice"))
MUSTER_MESSAGE(Health, "health", field<&T::health>("health"))
MUSTER_MESSAGE(Activity, "activity", field<&T::task>("task"), field<&T::silent_for>("silent_for"),
               field<&T::idle_for>("idle_for"))
MUSTER_MESSAGE(IdleGpus, "idle_gpus", field<&T::cards>("cards"))
MUSTER_MESSAGE(Refusal, "refusal", field<&T::error>("error"))
MUSTER_MESSAGE(Heartbeat, "heartbeat", field<&T::gpus>("gpus"))
MUSTER_MESSAGE(DeviceNumber, "device", field<&T::major>("major"), field<&T::minor>("minor"))
MUSTER_MESSAGE(Provisions, "provisions", field<&T::forbidden>("forbidden"), field<&T::tmp>("tmp"),
               field<&T::images>("images"), field<&T::driver>("driver"), field<&T::staging>("staging"))
MUSTER_MESSAGE(Launch, "launch", field<&T::task>("task"), field<&T::user>("user").as_required(),
               field<&T::command>("command"), field<&T::script>("script"), field<&T::arguments>("arguments"),
               field<&T::directory>("directory"), field<&T::env>("env"), field<&T::umask>("umask"),
               field<&T::ulimit>("ulimit"), field<&T::cpus>("cpus"), field<&T::memory>("memory"),
               field<&T::pin>("pin"), field<&T::cards>("cards"), field<&T::gpu_memory>("gpu_memory"),
               field<&T::mig>("mig"), field<&T::cpu_set>("cpu_set"), field<&T::mps>("mps"),
               field<&T::output>("output"), field<&T::error>("error"),
               field<&T::split_stderr>("split_stderr"), field<&T::time>("time"),
               field<&T::stop_signal>("stop_signal"), field<&T::grace>("grace"), field<&T::input>("input"),
               field<&T::truncate_output>("truncate_output"), field<&T::warn_signal>("warn_signal"),
               field<&T::warn_before>("warn_before"), field<&T::warn_target>("warn_target"),
               field<&T::timeout_notice>("timeout_notice"), field<&T::checkpoint_signal>("checkpoint_signal"),
               field<&T::checkpoint_dir>("checkpoint_dir"),
               field<&T::needs_checkpoint_dir>("needs_checkpoint_dir"), field<&T::watch_every>("watch_every"),
               field<&T::waived_checks>("waived_checks"), field<&T::secret_env>("secret_env"),
               field<&T::secret_files>("secret_files"), field<&T::isolation>("isolation"),
               field<&T::container>("container"), field<&T::containers>("containers"),
               field<&T::staging>("staging"), field<&T::staging_rules>("staging_rules"),
               field<&T::stamp>("stamp"), field<&T::allowed_images>("allowed_images"),
               field<&T::provisions>("provisions"))
MUSTER_MESSAGE(Halt, "halt", field<&T::task>("task"), field<&T::signal>("signal"), field<&T::grace>("grace"),
               field<&T::notice>("notice"), field<&T::saves_first>("saves_first"),
               field<&T::sends_outputs>("sends_outputs"), field<&T::as_launched>("as_launched"))
MUSTER_MESSAGE(OpenPort, "open_port", field<&T::tunnel>("tunnel"), field<&T::port>("port"))
MUSTER_MESSAGE(PortOpened, "port_opened", field<&T::tunnel>("tunnel"), field<&T::error>("error"))
MUSTER_MESSAGE(Cached, "cached", field<&T::keys>("keys"))
MUSTER_MESSAGE(Forget, "forget", field<&T::task>("task"))
MUSTER_MESSAGE(ReadOutput, "read_output", field<&T::request>("request"), field<&T::task>("task"),
               field<&T::stream>("stream"), field<&T::path>("path"), field<&T::user>("user").as_required(),
               field<&T::offset>("offset"), field<&T::last>("last"), field<&T::wait>("wait"))
MUSTER_MESSAGE(OutputChunk, "output_chunk", field<&T::request>("request"), field<&T::bytes>("bytes"),
               field<&T::offset>("offset"), field<&T::last>("last"), field<&T::error>("error"))
MUSTER_MESSAGE(CancelRead, "cancel_read", field<&T::request>("request"))
MUSTER_MESSAGE(TunnelOpen, "tunnel_open", field<&T::tunnel>("tunnel"), field<&T::user>("user").as_required())
MUSTER_MESSAGE(TunnelData, "tunnel_data", field<&T::tunnel>("tunnel"), field<&T::bytes>("bytes"))
MUSTER_MESSAGE(TunnelReady, "tunnel_ready", field<&T::tunnel>("tunnel"))
MUSTER_MESSAGE(Supervising, "supervising", field<&T::task>("task"), field<&T::own_cpus>("own_cpus"),
               field<&T::shares_a_gpu>("shares_a_gpu"), field<&T::is_watched>("is_watched"))
MUSTER_MESSAGE(GpuProcesses, "gpu_processes", field<&T::processes>("processes"))
MUSTER_MESSAGE(SendSignal, "send_signal", field<&T::task>("task"), field<&T::signal>("signal"),
               field<&T::target>("target"), field<&T::step>("step"), field<&T::grace>("grace"))
MUSTER_MESSAGE(Retime, "retime", field<&T::task>("task"), field<&T::left>("left"),
               field<&T::suspended>("suspended"), field<&T::hook>("hook"))
MUSTER_MESSAGE(OpenStep, "open_step", field<&T::tunnel>("tunnel"), field<&T::task>("task"),
               field<&T::step>("step"))

MUSTER_MESSAGE(StepProgram, "step_program", field<&T::task>("task"), field<&T::command>("command"),
               field<&T::env>("env"), field<&T::gpus>("gpus"), field<&T::output>("output"),
               field<&T::error>("error"), field<&T::input>("input"), field<&T::takes_input>("takes_input"),
               field<&T::merge_error>("merge_error"))
MUSTER_MESSAGE(TerminalSize, "terminal_size", field<&T::rows>("rows"), field<&T::columns>("columns"))
MUSTER_MESSAGE(StepPeer, "step_peer", field<&T::node>("node"), field<&T::tasks>("tasks"))
MUSTER_MESSAGE(RunStep, "run_step", field<&T::command>("command"), field<&T::env>("env"),
               field<&T::in_job_env>("in_job_env"), field<&T::directory>("directory"),
               field<&T::umask>("umask"), field<&T::ulimit>("ulimit"),
               field<&T::truncate_output>("truncate_output"), field<&T::terminal>("terminal"),
               field<&T::programs>("programs"), field<&T::pmix>("pmix"), field<&T::container>("container"))
MUSTER_MESSAGE(StepInput, "step_input", field<&T::bytes>("bytes"))
MUSTER_MESSAGE(InputTaken, "input_taken")
MUSTER_MESSAGE(StepSignal, "step_signal", field<&T::signal>("signal"))
MUSTER_MESSAGE(StepOutput, "step_output", field<&T::task>("task"), field<&T::stream>("stream"),
               field<&T::bytes>("bytes"))
MUSTER_MESSAGE(ProgramEnded, "program_ended", field<&T::task>("task"), field<&T::end>("end"))
MUSTER_MESSAGE(Fence, "fence", field<&T::bytes>("bytes"))
MUSTER_MESSAGE(StepAbort, "step_abort", field<&T::status>("status"))
MUSTER_MESSAGE(StepOver, "step_over")
MUSTER_MESSAGE(StepAck, "step_ack", field<&T::count>("count"))

}  // namespace muster::format

namespace muster::protocol {
namespace {

constexpr std::size_t kLengthBytes = 4;
constexpr std::size_t kLongestFrame = std::size_t{64} << 20;

template <class T>
const format::Record& record_for(const T&) {
  return record_of(format::Tag<T>{});
}

// An empty message of the type that has this name.
template <std::size_t Index = std::variant_size_v<Message> - 1>
Message named(std::string_view name) {
  if constexpr (Index == 0) {
    return Unknown{};
  } else {
    using T = std::variant_alternative_t<Index, Message>;
    return record_of(format::Tag<T>{}).name == name ? Message(T{}) : named<Index - 1>(name);
  }
}

Result<Message> decode(std::string_view json) {
  const Result<format::Value> document = format::parse_json(json, format::kAnyNumberOfValues);
  MUSTER_TRY(document);
  if (document->items.size() != 1) return fail(ErrorCode::kInvalid, "a frame holds other than one message");
  const format::Value& body = document->items.front();
  Message message = named(body.key);
  format::Reader reader(format::Reader::From::kMuster, body.key);
  std::visit([&](auto& held) { record_for(held).read(reader, body, &held); }, message);
  MUSTER_TRY(reader.result());
  return message;
}

}  // namespace

std::string frame(const Message& message) {
  format::JsonWriter json(format::JsonWriter::Style::kExact);
  std::visit(
      [&](const auto& held) { record_for(held).write(json.begin_map().key(record_for(held).name), &held); },
      message);
  const std::string body = json.end_map().take();
  std::string length(kLengthBytes, '\0');
  for (std::size_t at = 0; at < kLengthBytes; ++at)
    length[at] = static_cast<char>(body.size() >> (8 * (kLengthBytes - 1 - at)));
  return length + body;
}

void FrameReader::feed(std::string_view bytes) {
  bytes_.erase(0, std::exchange(used_, 0));
  bytes_ += bytes;
}

Result<std::optional<Message>> FrameReader::next() {
  if (used_ == bytes_.size()) {  // A server has thousands of readers, which are mostly idle.
    std::string().swap(bytes_);
    used_ = 0;
  }
  const std::string_view rest = std::string_view(bytes_).substr(used_);
  if (rest.size() < kLengthBytes) return std::nullopt;
  std::size_t length = 0;
  for (const unsigned char byte : rest.substr(0, kLengthBytes)) length = (length << 8) | byte;
  if (length > kLongestFrame)
    return fail(ErrorCode::kTooLarge, fmt::format("a frame of {} bytes is beyond the limit", length));
  if (rest.size() < kLengthBytes + length) return std::nullopt;
  used_ += kLengthBytes + length;
  Result<Message> message = decode(rest.substr(kLengthBytes, length));
  MUSTER_TRY(message);
  return std::move(*message);
}

}  // namespace muster::protocol
