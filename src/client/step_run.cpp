#include "client/step_run.h"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <deque>
#include <list>
#include <ranges>

#include "client/step_connection.h"
#include "format/units.h"
#include "os/process.h"

namespace muster::client {
namespace {

class StepRun {
 public:
  StepRun(Client& client, const api::StartedStep& step, const StepConduct& conduct)
      : client_(client), step_(step), conduct_(conduct), printer_(conduct.output) {}

  TaskEnd run(StepPlan plan) {
    if (conduct_.terminal) plan.common.terminal = RawTerminal::size();
    for (std::size_t at = 0; at < plan.programs.size(); ++at) {
      plan.common.programs = std::move(plan.programs[at]);
      if (at < plan.node_variables.size()) {
        for (auto& [name, value] : plan.node_variables[at]) plan.common.env[name] = std::move(value);
      }
      connect(step_.step.parts[at].rank, plan.common);
    }
    if (conduct_.terminal) terminal_.emplace();
    if (conduct_.time)
      limit_.after(*conduct_.time, [this] {
        if (announce_stop("it has reached its time limit")) cancel({});
      });
    read_input();
    client_.loop().run();
    return result_;
  }

 private:
  struct Part {
    std::string node;
    std::set<int> running;
    bool takes_input = false;
    bool owes_input_taken = false;
    bool is_over = false;
    std::deque<std::string> fences;
    std::optional<StepConnection> connection;
  };

  [[nodiscard]] int attempt() const { return static_cast<int>(step_.job.attempts.size()); }

  void connect(int rank, const protocol::RunStep& order) {
    Part& part = parts_.emplace_back();
    part.node = step_.job.attempts.back().tasks[rank].node;
    for (const protocol::StepProgram& program : order.programs) {
      part.running.insert(program.task);
      part.takes_input |= program.takes_input;
    }
    part.connection.emplace(
        client_, step_.job.id,
        api::StepAddress{.step = step_.step.number, .attempt = attempt(), .rank = rank},
        StepConnection::Hooks{
            .on_message = [this, &part](protocol::Message got) { hear(part, std::move(got)); },
            .on_lost = [this, &part](const Error& why) { close(part, why.message); }});
    part.connection->send(order);
  }

  // When the reader has gone, as `head` does, the tasks end as they would in a pipeline.
  void print(const protocol::StepOutput& output) {
    if (!printer_.print(output) && !cancelling_) cancel({.signal = format::parse_signal("PIPE").value()});
  }

  void hear(Part& part, protocol::Message message) {
    std::visit(
        protocol::Overloaded{[&](protocol::StepOutput& output) { print(output); },
                             [&](protocol::ProgramEnded& ended) { note_end(part, ended.task, ended.end); },
                             [&](protocol::InputTaken&) { note_input_taken(part); },
                             [&](protocol::Fence& fence) { join_fence(part, std::move(fence.bytes)); },
                             [&](protocol::StepAbort& abort) {
                               aborted_with_ = abort.status;
                               kill_because("a task has aborted it");
                             },
                             [&](protocol::StepOver&) { close(part, "its node did not say how it ended"); },
                             [](auto&) {}},
        message);
  }

  void note_end(Part& part, int task, const TaskEnd& end) {
    if (part.running.erase(task) == 0) return;
    printer_.finish(task);
    ended_tasks_.push_back(task);
    const bool is_first = ended_tasks_.size() == 1;
    const std::int64_t cpu_ms = result_.cpu_ms + end.cpu_ms;
    const std::optional<Bytes> peak = std::max(result_.peak_memory, end.peak_memory);
    if (is_first || exit_status_of(end) > exit_status_of(result_)) result_ = end;
    result_.cpu_ms = cpu_ms;
    result_.peak_memory = peak;

    if (exit_status_of(end) != 0) {
      if (task == 0) terminal_.reset();
      if (conduct_.on_failure) conduct_.on_failure(task, part.node, end);
      if (conduct_.kill_on_failure && end.cause != Ending::kStopped) terminate_because("a task has failed");
    }
    if (is_first && conduct_.after_first_end)
      stragglers_.after(*conduct_.after_first_end, [this] { kill_because("its first task ended long ago"); });
  }

  void close(Part& part, const std::string& why) {
    part.is_over = true;
    for (const int task : std::set(part.running))
      note_end(part, task, {.cause = Ending::kLost, .signal = Signal::kKill, .message = "is lost: " + why});
    if (part.owes_input_taken) note_input_taken(part);
    check_fence_can_close();
    if (!std::ranges::all_of(parts_, &Part::is_over)) return;
    for (const int task : ended_tasks_) printer_.finish(task);
    if (aborted_with_ != 0) {
      result_.cause = Ending::kExited;
      result_.exit_code = aborted_with_ & 0xff;
      result_.signal.reset();
    }
    client_.loop().stop();
  }

  void read_input() {
    if (std::ranges::none_of(parts_, [](const Part& part) { return part.takes_input && !part.is_over; }))
      return;
    if (!input_) input_.emplace(client_.loop(), conduct_.input);
    input_->read([this](const std::string& bytes) {
      for (Part& part : parts_) {
        if (!part.takes_input || part.is_over) continue;
        part.connection->send(protocol::StepInput{.bytes = bytes});
        part.owes_input_taken = true;
        part.takes_input = !bytes.empty();
      }
    });
  }

  void note_input_taken(Part& part) {
    part.owes_input_taken = false;
    if (std::ranges::none_of(parts_, &Part::owes_input_taken)) read_input();
  }

  void join_fence(Part& arrived, std::string bytes) {
    arrived.fences.push_back(std::move(bytes));
    check_fence_can_close();
    if (std::ranges::any_of(parts_, [](const Part& part) { return part.fences.empty(); })) return;
    protocol::Fence whole;
    for (Part& part : parts_) {
      whole.bytes += part.fences.front();
      part.fences.pop_front();
    }
    tell_all(whole);
  }

  void check_fence_can_close() {
    const auto waits = [](const Part& part) { return !part.fences.empty(); };
    const auto never_will = [&](const Part& part) { return part.is_over && !waits(part); };
    if (std::ranges::any_of(parts_, waits) && std::ranges::any_of(parts_, never_will))
      kill_because("its tasks wait for others that have ended");
  }

  void tell_all(const protocol::Message& message) {
    for (Part& part : parts_) {
      if (!part.is_over) part.connection->send(message);
    }
  }

  void signalled(int number) {
    if (number == SIGWINCH) {
      if (conduct_.terminal) tell_all(RawTerminal::size());
    } else if (number == SIGINT && std::exchange(was_interrupted_, true)) {
      cancel({.grace = 0s});
    } else if (number == SIGINT) {
      conduct_.on_news("stopping; press Ctrl-C again to kill it");
      cancel({.signal = Signal::kInterrupt});
    } else if (number == SIGTERM || number == SIGHUP) {
      cancel({});
    } else {
      tell_all(protocol::StepSignal{.signal = static_cast<Signal>(number)});
    }
  }

  // Returns whether there is anything left to stop.
  bool announce_stop(const std::string& why) {
    const bool any_runs = std::ranges::any_of(parts_, [](const Part& part) { return !part.running.empty(); });
    if (cancelling_ || !any_runs) return false;
    conduct_.on_news(fmt::format("stopping step {}.{}: {}", to_text(step_.job.id), step_.step.number, why));
    return true;
  }

  // Neither goes through the server, where the step would go on record as cancelled instead of failed.
  void kill_because(const std::string& why) {
    if (announce_stop(why)) tell_all(protocol::StepSignal{.signal = Signal::kKill});
  }
  void terminate_because(const std::string& why) {
    if (std::exchange(is_terminating_, true) || !announce_stop(why)) return;
    tell_all(protocol::StepSignal{.signal = Signal::kTerminate});
    grace_.after(step_.grace, [this] { kill_because("its grace is over"); });
  }

  // Through the server, which knows whether the tasks have had the job's own stop signal already.
  void cancel(api::StepCancel how) {
    how.step = step_.step.number;
    how.attempt = attempt();
    const auto on_done = [this, how](Result<net::HttpMessage> answer) {
      const Result<std::string> done = client_.interpret(std::move(answer));
      if (!done && client_.worth_retrying(done.error())) retry_.after(200ms, [this, how] { cancel(how); });
    };
    cancelling_.emplace(
        client_.loop(), client_.endpoint(),
        client_.request("POST", Client::job_path({.id = step_.job.id}) + "/steps/cancel", body_of(how)), 60s,
        net::HttpCall::Handlers{.on_done = on_done});
  }

  Client& client_;
  const api::StartedStep& step_;
  const StepConduct& conduct_;
  OutputPrinter printer_;
  std::list<Part> parts_;
  std::vector<int> ended_tasks_;
  TaskEnd result_;
  int aborted_with_ = 0;
  bool was_interrupted_ = false;
  bool is_terminating_ = false;
  std::optional<RawTerminal> terminal_;
  std::optional<InputReader> input_;
  std::optional<net::HttpCall> cancelling_;
  net::Timer limit_{client_.loop()};
  net::Timer stragglers_{client_.loop()};
  net::Timer grace_{client_.loop()};
  net::Timer retry_{client_.loop()};
  net::Signals signals_{client_.loop(),
                        {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGWINCH},
                        [this](int number) { signalled(number); }};
};

}  // namespace

TaskEnd run_step(Client& client, const api::StartedStep& step, StepPlan plan, const StepConduct& conduct) {
  os::raise_open_file_limit();  // Each node is a connection.
  if (!conduct.terminal && leads_nowhere(conduct.input)) {
    for (protocol::StepProgram& program : plan.programs | std::views::join) program.takes_input = false;
  }
  return StepRun(client, step, conduct).run(std::move(plan));
}

int exit_status_of(const TaskEnd& end) {
  return end.signal ? 128 + std::to_underlying(*end.signal) : end.exit_code.value_or(0);
}

}  // namespace muster::client
