#include "server/output_relay.h"

#include <fmt/core.h>

#include <algorithm>

#include "model/text.h"
#include "os/clock.h"
#include "server/launch.h"

namespace muster::server {
namespace {

net::Headers headers_from(std::int64_t offset) {
  return {{"Content-Type", "application/octet-stream"},
          {"X-Content-Type-Options", "nosniff"},
          {"Muster-Output-Offset", std::to_string(offset)}};
}

void reply_with_tail(const Call& call, const OutputTail& tail, const protocol::ReadOutput& read) {
  const std::int64_t offset =
      std::max(read.offset, tail.offset + std::ssize(tail.text) - read.last.value_or(INT64_MAX));
  const std::int64_t skipped = std::clamp<std::int64_t>(offset - tail.offset, 0, std::ssize(tail.text));
  call.exchange->respond(200, std::string_view(tail.text).substr(skipped),
                         headers_from(std::max(offset, tail.offset)));
}

Error node_is_away(const std::string& node) {
  return {.code = ErrorCode::kUnavailable,
          .message = fmt::format("the output is on node {}, which is not connected", node),
          .hint = "try again when it is back"};
}

Result<TaskId> task_named_by(const api::OutputQuery& query, const Job& job) {
  const std::string ref = to_text(job.ref());
  if (job.array) {
    return fail(ErrorCode::kInvalid,
                fmt::format("job {} is an array, and only its elements have output", ref),
                fmt::format("name one, like {}_{}", ref, job.spec->array->index_at(0)));
  }
  if (const Pods& pods = job.spec->pods; !pods.empty()) {
    return fail(ErrorCode::kConflict, fmt::format("job {} is of pods, whose output Kubernetes keeps", ref),
                fmt::format("run `kubectl logs -n {} {}`", pods.space, pods.members.front().name));
  }
  if (job.attempts.empty()) return fail(ErrorCode::kConflict, fmt::format("job {} has not started", ref));
  const int attempts = static_cast<int>(job.attempts.size());
  const TaskId task{.job = job.id, .attempt = query.attempt.value_or(attempts), .rank = query.rank};
  if (query.offset < 0 || query.last.value_or(0) < 0)
    return fail(ErrorCode::kInvalid, "neither offset nor last can be negative");
  if (job.find_task(task) != nullptr) return task;
  return fail(
      ErrorCode::kNotFound, fmt::format("job {} has no rank {} in attempt {}", ref, task.rank, task.attempt),
      fmt::format("it has had {}, counted from 1, with {} counted from 0", counted(attempts, "attempt"),
                  counted(std::ssize(job.attempts.back().tasks), "rank")));
}

// Kept alive by the read or the write that it waits for.
class Relay : public std::enable_shared_from_this<Relay> {
 public:
  Relay(Services& services, Call call, std::string node, protocol::ReadOutput read, bool follow)
      : services_(services),
        call_(std::move(call)),
        node_(std::move(node)),
        read_(std::move(read)),
        follow_(follow) {}

  void start() {
    call_.exchange->on_hang_up([weak = weak_from_this()] {
      if (const auto self = weak.lock()) self->services_.agents.cancel_read(self->node_, self->request_);
    });
    pull();
  }

 private:
  void pull() {
    if (!services_.agents.connected(node_)) {
      give_up(node_is_away(node_));
      return;
    }
    request_ = services_.agents.read_output(node_, read_, [self = shared_from_this()](auto chunk) {
      if (!chunk) {
        self->give_up(node_is_away(self->node_));
      } else if (chunk->error) {
        self->give_up(*chunk->error);
      } else {
        self->pass_on(*chunk);
      }
    });
  }

  void pass_on(const protocol::OutputChunk& chunk) {
    if (std::exchange(read_.last, std::nullopt))
      read_.offset = std::max(read_.offset, chunk.offset.value_or(0));
    if (!std::exchange(streaming_, true)) call_.exchange->begin_stream(headers_from(read_.offset));
    read_.offset += std::ssize(chunk.bytes);
    // The first read never waits, so that the client hears at once whether it may have the output.
    const bool was_final = std::exchange(read_.wait, follow_) == follow_ && chunk.last;
    if (was_final) {
      call_.exchange->send(chunk.bytes);
      call_.exchange->end_stream();
    } else {
      call_.exchange->send(chunk.bytes, [self = shared_from_this()] { self->pull(); });
    }
  }

  // By the latest news, since a node tells of a task's end before it says that there is no output.
  [[nodiscard]] bool still_due() const {
    const Job* job = services_.engine.cluster().find(read_.task.job);
    const Task* task = job == nullptr ? nullptr : job->find_task(read_.task);
    return task != nullptr && !task->end;
  }

  void give_up(const Error& error) {
    if (streaming_) {
      call_.exchange->abort();
      return;
    }
    const auto tail = services_.jobs.store().find_tail(read_.task, read_.stream).value_or(std::nullopt);
    if (error.code == ErrorCode::kNotFound && still_due()) {
      // Its launch may be on its way again, after a reconnection.
      call_.refuse({.code = ErrorCode::kUnavailable,
                    .message = fmt::format("node {} has yet to start the task", node_)});
    } else if (error.code == ErrorCode::kNotFound && (tail || read_.path.empty() || follow_)) {
      reply_with_tail(call_, tail.value_or(OutputTail{}), read_);  // A silent task leaves no file.
    } else {
      call_.refuse(error);
    }
  }

  Services& services_;
  Call call_;
  std::string node_;
  protocol::ReadOutput read_;
  bool follow_;
  bool streaming_ = false;
  std::int64_t request_ = 0;
};

Result<> answer_without_node(Services& services, const Call& call, const Task& task,
                             const protocol::ReadOutput& read, bool follow) {
  if (!task.end) return std::unexpected(node_is_away(task.node));
  const auto tail = services.jobs.store().find_tail(read.task, read.stream);
  MUSTER_TRY(tail);
  const OutputTail kept = tail->value_or(OutputTail{});
  // After a restart of the server or the agent, the whole is only a moment away.
  const NodePtr node = services.engine.cluster().find_node(task.node);
  const bool back_soon = node && os::now() - node->since < 3s;
  if (back_soon && (kept.offset > read.offset || !read.path.empty()))
    return std::unexpected(node_is_away(task.node));
  // Who follows has seen what there was, and goes on to the next attempt.
  if (!*tail && !follow && (!read.path.empty() || task.end->cause == Ending::kLost)) {
    return fail(ErrorCode::kNotFound, node_is_away(task.node).message,
                read.path.empty() ? "" : fmt::format("look for {}", in_quotes(read.path)));
  }
  reply_with_tail(call, kept, read);
  return {};
}

}  // namespace

Result<> relay_output(Services& services, const Call& call, const Job& job, const api::OutputQuery& query) {
  const Result<TaskId> id = task_named_by(query, job);
  MUSTER_TRY(id);
  const Task& task = *job.find_task(*id);
  protocol::ReadOutput read{.task = *id,
                            .stream = query.stream,
                            .path = named_output(job, *id, query.stream),
                            .user = job.owner,
                            .offset = query.offset,
                            .last = query.last};
  if (!services.agents.connected(task.node))
    return answer_without_node(services, call, task, read, query.follow);
  std::make_shared<Relay>(services, call, task.node, std::move(read), query.follow)->start();
  return {};
}

}  // namespace muster::server
