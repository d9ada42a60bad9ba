#include "agent/output_reader.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include "agent/named_output.h"
#include "agent/task_records.h"
#include "os/clock.h"
#include "os/files.h"

namespace muster::agent {
namespace {

constexpr std::size_t kChunkBytes = std::size_t{256} << 10;

Result<OutputFile> open_output(const protocol::ReadOutput& request, const Folders& folders, bool task_runs) {
  if (!request.path.empty()) {
    return open_named(
        {.path = request.path, .user = request.user, .span = folders.span_of(request.task, request.stream)});
  }
  // While the task runs, its file is made here if need be, so that there is something to watch.
  const std::string path = folders.output_of(request.task, request.stream);
  os::Fd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | (task_runs ? O_CREAT : 0), 0600));
  if (file) return OutputFile{.file = std::move(file)};
  if (errno == ENOENT) return fail(ErrorCode::kNotFound, "the node no longer has the output");
  return os::cannot("open", path);
}

void delete_older(const std::string& folder, Instant cutoff, const std::set<TaskId>& running) {
  for (const std::string& name : os::list_folder(folder)) {
    const std::string path = fmt::format("{}/{}", folder, name);
    const std::optional<TaskId> task = task_of_file(name);
    struct stat about{};
    if (!task || running.contains(*task) || ::stat(path.c_str(), &about) != 0) continue;
    if (Instant{std::chrono::seconds(about.st_mtime + 1)} < cutoff) ::unlink(path.c_str());
  }
}

}  // namespace

struct OutputReader::Piece {
  Result<std::string> bytes;
  std::optional<std::int64_t> offset;
  int watch = -1;
};

OutputReader::OutputReader(net::Loop& loop, Folders folders, const Tasks& tasks, Send send)
    : folders_(std::move(folders)),
      tasks_(tasks),
      send_(std::move(send)),
      fallback_(loop),
      sweeping_(loop),
      files_(loop),
      named_files_(loop) {
  if (os::Fd inotify(::inotify_init1(IN_CLOEXEC | IN_NONBLOCK)); inotify) {
    changes_.emplace(loop, std::move(inotify));
    await_changes();
  }
}

void OutputReader::read(const protocol::ReadOutput& request) {
  look(reads_[request.request] = {.request = request, .serial = ++last_serial_});
}

void OutputReader::look(Read& read) {
  read.under_way = true;
  read.woken = false;
  // Asked before the file is read: if the task had ended by then, the file is whole.
  const bool runs = tasks_.is_running(read.request.task);
  const int inotify = runs && read.request.wait && changes_ ? changes_->fd() : -1;
  (read.request.path.empty() ? files_ : named_files_)
      .run(
          [request = read.request, folders = folders_, runs, inotify]() -> Piece {
            const Result<OutputFile> found = open_output(request, folders, runs);
            if (!found) return {.bytes = std::unexpected(found.error())};
            const int watch =
                inotify < 0 ? -1 : ::inotify_add_watch(inotify, found->file.path().c_str(), IN_MODIFY);
            std::optional<std::int64_t> offset;
            if (request.last) offset = std::max(request.offset, found->size() - *request.last);
            return {.bytes = found->read(offset.value_or(request.offset), kChunkBytes),
                    .offset = offset,
                    .watch = watch};
          },
          [this, number = read.request.request, serial = read.serial, runs](Piece piece) {
            const auto asked = reads_.find(number);
            if (asked != reads_.end() && asked->second.serial == serial) {
              found(asked->second, runs, std::move(piece));
            } else {
              unwatch(piece.watch);
            }
          });
}

void OutputReader::found(Read& read, bool task_ran, Piece piece) {
  read.under_way = false;
  unwatch(std::exchange(read.watch, piece.watch));
  if (task_ran && !piece.bytes && piece.bytes.error().code == ErrorCode::kNotFound)
    piece.bytes = "";  // Not yet.
  const bool more_may_come = task_ran && read.request.wait;

  if (more_may_come && piece.bytes && piece.bytes->empty()) {
    // inotify misses what other machines write, and can't watch a file that is not there.
    if (!std::exchange(fallback_set_, true) || read.watch < 0) {
      fallback_.after(read.watch < 0 ? 50ms : 1s, [this] {
        fallback_set_ = false;
        wake([](const Read&) { return true; });
      });
    }
    if (read.woken) look(read);
    return;
  }
  protocol::OutputChunk chunk{.request = read.request.request, .offset = piece.offset};
  if (piece.bytes) {
    chunk.last = !more_may_come && piece.bytes->size() < kChunkBytes;
    chunk.bytes = std::move(*piece.bytes);
  } else {
    chunk.error = piece.bytes.error();
  }
  cancel(chunk.request);
  send_(std::move(chunk));
}

void OutputReader::task_ended(const TaskId& task) {
  wake([&](const Read& read) { return read.request.task == task; });
}

void OutputReader::wake(const std::function<bool(const Read&)>& is_concerned) {
  for (auto& [number, read] : reads_) {
    if (!is_concerned(read)) continue;
    read.woken = true;
    if (!read.under_way) look(read);
  }
}

void OutputReader::cancel(std::int64_t request) {
  if (const auto read = reads_.extract(request)) unwatch(read.mapped().watch);
}

void OutputReader::cancel_all() {
  while (!reads_.empty()) cancel(reads_.begin()->first);
}

// Readers of one file share its watch.
void OutputReader::unwatch(int watch) {
  const auto uses_it = [watch](const auto& entry) { return entry.second.watch == watch; };
  if (watch >= 0 && changes_ && std::ranges::none_of(reads_, uses_it))
    ::inotify_rm_watch(changes_->fd(), watch);
}

void OutputReader::await_changes() {
  changes_->when_readable([this] {
    std::set<int> changed;
    // Only files are watched, so no event has a name after it.
    for (inotify_event event{}; ::read(changes_->fd(), &event, sizeof event) > 0;) changed.insert(event.wd);
    await_changes();
    // A read that is under way may have a watch that we have yet to hear of.
    wake([&](const Read& read) { return read.under_way || changed.contains(read.watch); });
  });
}

void OutputReader::keep_for(Duration keep) {
  const std::vector<TaskId> running = tasks_.running();
  files_.run(
      [folder = folders_.output(), cutoff = os::now() - keep,
       spared = std::set(running.begin(), running.end())] {
        delete_older(folder, cutoff, spared);
        return true;
      },
      [](bool) {});
  sweeping_.after(std::clamp<Duration>(keep, 1s, 1h), [this, keep] { keep_for(keep); });
}

}  // namespace muster::agent
