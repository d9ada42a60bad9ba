#include "agent/tasks.h"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "agent/step_door.h"
#include "agent/supervisor.h"
#include "agent/task_records.h"
#include "model/text.h"
#include "os/clock.h"
#include "os/files.h"
#include "os/log.h"
#include "os/process.h"
#include "os/random.h"
#include "os/unix_socket.h"
#include "protocol/channel.h"

namespace muster::agent {

struct Tasks::Supervisor {
  Supervisor(Tasks& tasks, std::string own_name, os::Fd connection)
      : name(std::move(own_name)),
        channel(
            tasks.loop_, net::adopt(tasks.loop_, std::move(connection)),
            {.on_message = [&tasks, this](protocol::Message got) { tasks.receive(*this, std::move(got)); },
             .on_lost = [&tasks, this](const std::string&) { tasks.lose(*this); }}) {}

  std::string name;
  protocol::Channel channel;
  std::optional<protocol::Supervising> work;
  bool adopted = false;  // Then it may be of another version, and is not used again.
};

Tasks::Tasks(net::Loop& loop, Folders folders, CgroupTree cgroups, Hooks hooks)
    : loop_(loop),
      folders_(std::move(folders)),
      cgroups_(std::move(cgroups)),
      hooks_(std::move(hooks)),
      adopting_(loop),
      burying_(loop),
      trimming_(loop) {
  adopting_.after(0s, [this] { adopt(); });
}

Tasks::~Tasks() { cgroups_.remove_empty_parents(); }

// Each supervisor either names its task or, having none, ends.
void Tasks::adopt() {
  for (const std::string& name : os::list_folder(folders_.supervisors())) {
    if (Result<os::Fd> connection = os::connect_unix(folders_.socket_of(name))) {
      attach(name, std::move(*connection)).adopted = true;
      awaited_.insert(name);
    } else if (errno == ECONNREFUSED) {
      ::unlink(folders_.socket_of(name).c_str());
    }
  }
  adopting_.after(10s, [this] {
    os::warn("joining only when the supervisors {} have answered; is one stopped?",
             listed(std::vector(awaited_.begin(), awaited_.end())));
  });
  if (awaited_.empty()) finish_adopting();
}

// Records are read last, so that one which a supervisor finished as it left is seen whole.
void Tasks::finish_adopting() {
  adopting_.cancel();
  for (auto& [task, ended] : recover_records(folders_)) {
    if (running_.contains(task) || ended_.contains(task)) continue;
    if (ended) {
      ended_.emplace(task, std::move(*ended));
    } else {
      running_.emplace(task, "");
    }
  }
  bury_orphans();
  keep_one_idle();
  hooks_.on_adopted();
}

Tasks::Supervisor& Tasks::attach(const std::string& name, os::Fd connection) {
  return *supervisors_.emplace(name, std::make_unique<Supervisor>(*this, name, std::move(connection)))
              .first->second;
}

// Its socket exists before it does, so the next agent can't overlook one that already has a task.
Result<Tasks::Supervisor*> Tasks::start_supervisor() {
  const std::string name = os::random_hex(6);
  const Result<os::Fd> listener = os::listen_unix(folders_.socket_of(name), 0600);
  MUSTER_TRY(listener);
  Result<os::Fd> connection = os::connect_unix(folders_.socket_of(name));
  MUSTER_TRY(connection);

  std::vector<std::string> arguments = supervisor_arguments(name, folders_, cgroups_);
  arguments.insert(arguments.begin(), {"muster", kSupervisorCommand});
  Result<os::Child> child = os::spawn({.program = "/proc/self/exe",
                                       .arguments = std::move(arguments),
                                       .env = os::environment(),
                                       .pass_as_3 = listener->get(),
                                       .detached = true,
                                       .silent = true});
  MUSTER_TRY(child);
  children_.try_emplace(child->pid, loop_, std::move(child->ended))
      .first->second.when_readable([this, pid = child->pid] {
        os::reap(pid);
        children_.erase(pid);
      });
  return &attach(name, std::move(*connection));
}

void Tasks::keep_one_idle() {
  if (!idle_.empty()) return;
  if (const Result<Supervisor*> spare = start_supervisor()) idle_.push_back(*spare);
}

void Tasks::launch(const protocol::Launch& launch) {
  // A store that was restored from a backup gives ids out again.
  for (const OutputStream stream : {OutputStream::kStdout, OutputStream::kStderr}) {
    ::unlink(folders_.output_of(launch.task, stream).c_str());
    ::unlink(folders_.span_of(launch.task, stream).c_str());
  }
  const Result<Supervisor*> chosen = idle_.empty() ? start_supervisor() : idle_.back();
  if (!chosen) {
    end_without_status(launch.task, Ending::kNodeFault, chosen.error().message);
    return;
  }
  if (!idle_.empty()) idle_.pop_back();
  (*chosen)->work = summary_of(launch);
  (*chosen)->channel.send(launch);
  running_.emplace(launch.task, (*chosen)->name);
  keep_one_idle();
}

void Tasks::pass_on(const TaskId& task, const protocol::Message& order) {
  const auto found = running_.find(task);
  if (found != running_.end() && supervisors_.contains(found->second))
    supervisors_.at(found->second)->channel.send(order);
}

Result<os::Fd> Tasks::open_step(const protocol::OpenStep& wanted) const {
  const auto found = running_.find(wanted.task);
  if (found == running_.end()) return fail(ErrorCode::kNotFound, "the task does not run here");
  return knock(folders_.door_of(found->second), wanted);
}

void Tasks::forget(const TaskId& task) {
  if (ended_.erase(task) > 0) delete_record(folders_, task);
}

void Tasks::tell_those_that_share(const protocol::GpuProcesses& found) {
  for (const auto& [name, supervisor] : supervisors_) {
    if (supervisor->work && supervisor->work->shares_a_gpu) supervisor->channel.send(found);
  }
}

void Tasks::tell_those_that_are_watched(const protocol::IdleGpus& idle) {
  for (const auto& [name, supervisor] : supervisors_) {
    if (supervisor->work && supervisor->work->is_watched) supervisor->channel.send(idle);
  }
}

bool Tasks::any_shares_a_gpu() const {
  return std::ranges::any_of(
      supervisors_, [](const auto& entry) { return entry.second->work && entry.second->work->shares_a_gpu; });
}

std::set<int> Tasks::cpus_taken() const {
  std::set<int> taken;
  for (const auto& [name, supervisor] : supervisors_) {
    if (supervisor->work) taken.insert(supervisor->work->own_cpus.begin(), supervisor->work->own_cpus.end());
  }
  return taken;
}

std::vector<TaskId> Tasks::running() const {
  std::vector<TaskId> tasks;
  tasks.reserve(running_.size());
  for (const auto& [task, supervisor] : running_) tasks.push_back(task);
  return tasks;
}

void Tasks::receive(Supervisor& supervisor, protocol::Message message) {
  if (const auto* supervising = std::get_if<protocol::Supervising>(&message)) {
    supervisor.work = *supervising;
    running_[supervising->task] = supervisor.name;
    if (awaited_.erase(supervisor.name) > 0 && awaited_.empty()) finish_adopting();
  }
  if (const auto* activity = std::get_if<protocol::Activity>(&message)) hooks_.on_activity(*activity);
  auto* ended = std::get_if<protocol::Ended>(&message);
  if (ended == nullptr || !supervisor.work || ended->task != supervisor.work->task) return;
  supervisor.work.reset();
  end(std::move(*ended));
  if (supervisor.adopted) {
    dismiss(supervisor);
    return;
  }
  idle_.push_back(&supervisor);
  if (idle_.size() != 3) return;
  trimming_.after(30s, [this] {
    while (idle_.size() > 2) dismiss(*idle_.front());
  });
}

void Tasks::lose(Supervisor& supervisor) {
  const std::string name = supervisor.name;
  dismiss(supervisor);
  ::unlink(folders_.door_of(name).c_str());
  ::unlink(folders_.socket_of(name).c_str());
  if (awaited_.empty()) {
    bury_orphans();
  } else if (awaited_.erase(name) > 0 && awaited_.empty()) {
    finish_adopting();
  }
}

void Tasks::dismiss(Supervisor& supervisor) {
  std::erase(idle_, &supervisor);
  supervisors_.erase(supervisors_.find(supervisor.name));
}

// An orphan's end is told only when its last process is gone, since that frees its GPUs for others.
void Tasks::bury_orphans(Duration pause) {
  const std::set<std::string> lingering =
      cgroups_.clear_abandoned([this](const std::string& name) { return supervisors_.contains(name); });
  if (!lingering.empty())
    burying_.after(pause, [this, pause] { bury_orphans(std::min<Duration>(pause * 2, 5s)); });
  for (const auto& [task, supervisor] : std::map(running_)) {
    // Of one that was found at our start, we don't know whose it was.
    const bool may_linger = supervisor.empty() ? !lingering.empty() : lingering.contains(supervisor);
    if (supervisors_.contains(supervisor) || may_linger) continue;
    if (std::optional<protocol::Ended> recorded = read_record(folders_, task)) {
      end(std::move(*recorded));
    } else if (os::exists(folders_.record_of(task))) {
      end_without_status(task, Ending::kUnsupervised, "its supervisor was killed, so it was too");
    } else {
      end_without_status(task, Ending::kNodeFault, "a supervisor ended before it could start the task");
    }
  }
}

void Tasks::end(protocol::Ended ended) {
  const TaskId task = ended.task;
  running_.erase(task);
  hooks_.on_ended(ended_.insert_or_assign(task, std::move(ended)).first->second);
}

void Tasks::end_without_status(const TaskId& task, Ending cause, std::string message) {
  os::warn("task {task}: {why}", fmt::arg("task", to_text(task)), fmt::arg("why", message));
  end({.task = task, .end = {.cause = cause, .at = os::now(), .message = std::move(message)}});
}

}  // namespace muster::agent
