#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "model/job.h"
#include "model/node.h"
#include "model/output_tail.h"
#include "model/pool.h"
#include "model/security.h"
#include "model/upkeep.h"
#include "protocol/step_messages.h"

// What a server, its agents and their supervisors say to each other.
//
// Unknown fields and unknown messages are skipped, so adding either needs no new version. Whatever is about
// a task names its attempt, and may arrive twice.
namespace muster::protocol {

// Named in the HTTP request that an agent's connection begins with.
inline constexpr std::string_view kUpgrade = "muster-agent/1";
inline constexpr std::string_view kAgentPath = "/v1/agent";

inline constexpr Duration kHeartbeatInterval = 5s;
inline constexpr Duration kLongestSilence = 30s;

// Agent to server, and supervisor to agent. Repeated after every reconnection until it is forgotten.
struct Ended {
  TaskId task;
  TaskEnd end;
  std::vector<OutputTail> tails;
  Instant sent;  // By the clock of `end.at`, so that the server can correct for it.
  // For the agent, which looks at the task's GPUs and runs the site's checks before it passes this on.
  std::optional<Instant> started;
  std::string user;
  std::string gpus;  // As CUDA_VISIBLE_DEVICES had them.
  GpuSet cards;
};

// The agent's first message.
struct Hello {
  std::string node;
  NodeReport report;
  std::vector<TaskId> running;
  std::vector<Ended> ended;
};

// The server's first message, and again when its configuration changes.
struct Welcome {
  std::string cluster;
  std::int64_t epoch =
      0;  // Rises with each start of a server. It holds for all that follows on the connection.
  Duration keep_output{};
  std::vector<std::string> servers;  // Any of which may lead.
  std::string pin;                   // Of its present key.
  bool is_enrolled = false;  // The agent's own secret is on record, so it needs the join token no more.
};

// How the node is to be looked after. It follows the welcome, and each change.
struct Care {
  Duration gpu_interval = 5s;
  Instant cleared;
  std::vector<Check> checks;
  Duration recheck = 1min;
  std::optional<Chore> chore;
  Command hook;  // For that.
  Duration hook_timeout{};
  std::optional<NoticeSource> notice;  // That is to be watched.
};

// Whenever it changes, and before the end of any task that this bears on.
struct Health {
  NodeHealth health;
};

// From the supervisor of a task that is watched, through its agent.
struct Activity {
  TaskId task;
  Duration silent_for{};
  std::optional<Duration> idle_for;  // Of all its GPUs, if it has any. 0 if that can't be told.
};

// Agent to each such supervisor.
struct IdleGpus {
  GpuSet cards;
};

struct Refusal {
  Error error;
};

struct Heartbeat {
  std::vector<GpuReading> gpus;
};

struct DeviceNumber {
  int major = 0;
  int minor = 0;

  friend bool operator==(DeviceNumber, DeviceNumber) = default;
};

// What the agent adds to a launch, to keep the task apart from others.
struct Provisions {
  std::vector<DeviceNumber> forbidden;  // Character devices.
  std::string tmp;                      // That is to be its /tmp.
  std::string images;                   // Its user's cache.
  std::string driver;                   // The folder of the GPU driver's libraries.
  std::string staging;                  // Its user's folder for inputs, outputs and code.
};

// All that it takes to run a task. The agent passes it on to a supervisor.
struct Launch {
  TaskId task;
  User user;
  Command command;  // Without this or a script, the task only holds its room for steps.
  std::string script;
  std::vector<std::string> arguments;
  std::string directory;  // If empty, the user's home.
  Environment env;
  std::optional<Umask> umask;
  std::optional<Ulimits> ulimit;
  MilliCpus cpus;
  Bytes memory;
  bool pin = false;
  GpuSet cards;                     // If they are real.
  std::optional<Bytes> gpu_memory;  // Its share, if its card is shared.
  std::optional<MigInstance> mig;   // That is to be made on its card.
  std::vector<int> cpu_set;         // The agent adds this,
  std::string mps;                  // and MPS's program, if that is to limit its share.
  std::string output;               // If empty, the node keeps it.
  std::string error;
  std::string input;
  bool split_stderr = false;
  bool truncate_output = false;
  std::optional<Duration> time;  // So that the limit holds even while the server is away.
  Signal stop_signal = Signal::kTerminate;
  Duration grace{};
  std::optional<Signal> warn_signal;
  Duration warn_before{};
  SignalTarget warn_target = SignalTarget::kAll;
  std::string timeout_notice;  // As a Halt's.
  std::optional<Signal> checkpoint_signal;
  std::string checkpoint_dir;           // That is to be made,
  bool needs_checkpoint_dir = false;    // or else the task does not start.
  std::optional<Duration> watch_every;  // For its Activity.
  std::vector<std::string> waived_checks;
  Environment secret_env;
  std::map<std::string, std::string> secret_files;  // The agent writes them, and does not pass them on.
  Isolation isolation;
  Container container;
  ContainerRules containers;
  Staging staging;
  StagingRules staging_rules;
  std::string stamp;          // Tells its job or array from those of other clusters.
  bool only_uploads = false;  // The supervisor's own, for the process that follows the program.
  std::vector<ImagePatterns> allowed_images;  // For its steps.
  Provisions provisions;

  [[nodiscard]] bool has_program() const { return !command.words.empty() || !script.empty(); }
};

struct Halt {
  TaskId task;
  Signal signal = Signal::kTerminate;
  Duration grace{};
  std::string notice;          // For the end of the file that the job named for its errors.
  bool saves_first = false;    // Its checkpoint_signal goes ahead.
  bool as_launched = false;    // From an agent, which knows neither the job's stop signal nor its grace.
  bool sends_outputs = false;  // Another group has completed the job, so they count however it ends.
};

struct SendSignal {
  TaskId task;
  Signal signal = Signal::kTerminate;
  SignalTarget target = SignalTarget::kAll;
  std::optional<int> step;        // Only that step,
  std::optional<Duration> grace;  // which is then killed after this.
};

struct Retime {
  TaskId task;
  std::optional<Duration> left;
  bool suspended = false;
  std::string hook;
};

// A tunnel to a step's runner. Its number is negative, and so never one of the agent's own.
struct OpenStep {
  std::int64_t tunnel = 0;
  TaskId task;
  int step = 0;
};

// Likewise, to a port of the node's loopback. It is answered with PortOpened.
struct OpenPort {
  std::int64_t tunnel = 0;
  int port = 0;
};

struct PortOpened {
  std::int64_t tunnel = 0;
  std::optional<Error> error;
};

// The inputs that the node holds, as UID/KEY. It follows the welcome, and each fetch.
struct Cached {
  std::vector<std::string> keys;
};

struct Forget {
  TaskId task;
};

// Output is pulled a chunk at a time, so a slow reader slows only itself.
struct ReadOutput {
  std::int64_t request = 0;
  TaskId task;
  OutputStream stream = OutputStream::kStdout;
  std::string path;  // If the job named one. It is opened as `user`.
  User user;
  std::int64_t offset = 0;
  std::optional<std::int64_t> last;  // The offset moves on until no more than this is left.
  bool wait = false;                 // At the end of the file, for more or for the end of the task.
};

struct OutputChunk {
  std::int64_t request = 0;
  std::string bytes;
  std::optional<std::int64_t> offset;  // If it may have moved.
  bool last = false;
  std::optional<Error> error;
};

struct CancelRead {
  std::int64_t request = 0;
};

// A local user's connection to the agent's socket, carried to the server.
struct TunnelOpen {
  std::int64_t tunnel = 0;
  User user;
};

struct TunnelData {
  std::int64_t tunnel = 0;
  std::string bytes;  // None closes the tunnel.
};

// The last data has been passed on, so more may be sent.
struct TunnelReady {
  std::int64_t tunnel = 0;
};

// A supervisor's first message to a restarted agent, if it has a task.
struct Supervising {
  TaskId task;
  std::vector<int> own_cpus;
  bool shares_a_gpu = false;
  bool is_watched = false;
};

// Agent to each supervisor whose task shares a GPU: all that have memory on any.
struct GpuProcesses {
  std::vector<GpuProcess> processes;
};

struct Unknown {};

using Message =
    std::variant<Unknown, Hello, Welcome, Refusal, Heartbeat, Launch, Halt, Ended, Forget, ReadOutput,
                 OutputChunk, CancelRead, TunnelOpen, TunnelData, TunnelReady, Supervising, GpuProcesses,
                 SendSignal, Retime, OpenStep, RunStep, StepInput, InputTaken, StepSignal, TerminalSize,
                 StepOutput, ProgramEnded, Fence, StepAbort, StepOver, StepAck, Care, Health, Activity,
                 IdleGpus, OpenPort, PortOpened, Cached>;

// A frame is its length, in four bytes with the highest first, and then {"NAME": {FIELDS}}.
[[nodiscard]] std::string frame(const Message& message);

// Cuts a stream of bytes into messages.
class FrameReader {
 public:
  void feed(std::string_view bytes);

  // Nothing until a whole frame is there. After an error the stream is of no further use.
  [[nodiscard]] Result<std::optional<Message>> next();
  // Of the bytes that were fed last, those that whole frames took.
  [[nodiscard]] std::size_t used() const { return used_; }

 private:
  std::string bytes_;
  std::size_t used_ = 0;
};

// For std::visit.
template <class... Handlers>
struct Overloaded : Handlers... {
  using Handlers::operator()...;
};

}  // namespace muster::protocol
