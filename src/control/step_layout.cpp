#include "control/step_layout.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "model/limits.h"
#include "model/text.h"

namespace muster::control {
namespace {

// One of the job's nodes, as a new step finds it.
struct Room {
  const Task* task = nullptr;
  StepPart free;
  bool is_named = false;
  std::int64_t most_tasks = 0;
};

bool counts_gpus(const StepRequest& request) {
  return request.gpus || request.gpus_per_node || request.gpus_per_task;
}

std::int64_t most_tasks_in(const Room& room, const StepRequest& request) {
  const StepPart& free = room.free;
  const Gpus least_gpus = request.gpus_per_node.value_or(std::min(request.gpus.value_or(Gpus{0}), Gpus{1}));
  if (room.task->end || (!request.exact && free.cpus != room.task->cpus) ||
      (!counts_gpus(request) && free.gpus != room.task->gpus) || free.gpus.size() < least_gpus ||
      free.memory < request.memory.value_or(Bytes{}))
    return 0;
  std::int64_t most = request.tasks_per_node.value_or(limits::kStepTasksPerNode);
  const auto bound = [&](std::int64_t amount, std::int64_t each) {
    if (each > 0) most = std::min(most, amount / each);
  };
  // A job with a part of a CPU has room for one task.
  if (!request.overcommit)
    bound(free.cpus.count, std::min(request.cpus_per_task, std::max(room.task->cpus, MilliCpus{1})) < kOneCpu
                               ? std::min(request.cpus_per_task, room.task->cpus).count
                               : request.cpus_per_task.count);
  bound(free.memory.count, request.memory_per_task.value_or(Bytes{}).count);
  bound(free.gpus.size().count, request.gpus_per_task.value_or(Gpus{}).count);
  return most;
}

// The named ones first, then those with the most merit, then by rank.
void put_best_first(std::vector<Room>& rooms, const auto& merit_of) {
  std::ranges::sort(rooms, std::greater{}, [&](const Room& room) {
    return std::tuple(room.is_named, merit_of(room), -room.free.rank);
  });
}

// Those that it may use, the named ones first.
std::vector<Room> rooms_for(const Attempt& attempt, const StepRequest& request, bool beside_others) {
  std::vector<Room> rooms;
  rooms.reserve(attempt.tasks.size());
  const std::set<std::string> named(request.on_nodes.names.begin(), request.on_nodes.names.end());
  const std::set<std::string> excluded(request.exclude_nodes.names.begin(),
                                       request.exclude_nodes.names.end());
  for (int rank = 0; const Task& task : attempt.tasks) {
    rooms.push_back({.task = &task,
                     .free = {.rank = rank++, .cpus = task.cpus, .memory = task.memory, .gpus = task.gpus},
                     .is_named = named.contains(task.node)});
  }
  for (const Step& step : attempt.steps) {
    if (step.overlap || !beside_others) continue;
    for (const StepPart& part : step.parts) {
      StepPart& free = rooms[part.rank].free;
      free.cpus = free.cpus - part.cpus;
      free.memory = free.memory - part.memory;
      free.gpus = free.gpus - part.gpus;
    }
  }
  const bool only_named = !named.empty() && request.nodes.value_or(0) <= std::ssize(named);
  std::erase_if(rooms, [&](const Room& room) {
    return excluded.contains(room.task->node) || (only_named && !room.is_named);
  });
  for (Room& room : rooms) room.most_tasks = most_tasks_in(room, request);
  put_best_first(rooms, [](const Room&) { return 0; });
  return rooms;
}

std::int64_t room_for_tasks(std::span<const Room> rooms) {
  return std::accumulate(rooms.begin(), rooms.end(), std::int64_t{0},
                         [](std::int64_t sum, const Room& room) { return sum + room.most_tasks; });
}

Gpus free_gpus_in(std::span<const Room> rooms) {
  return std::accumulate(rooms.begin(), rooms.end(), Gpus{0},
                         [](Gpus sum, const Room& room) { return sum + room.free.gpus.size(); });
}

// Leaves the nodes that it gets, in rank order. Returns how many tasks it has, unless there is no room.
std::optional<int> choose_nodes(std::vector<Room>& rooms, const StepRequest& request) {
  const auto all = static_cast<int>(rooms.size());
  const auto named = static_cast<int>(std::ranges::count(rooms, true, &Room::is_named));
  std::erase_if(rooms, [](const Room& room) { return room.most_tasks == 0; });
  int nodes = request.nodes.value_or(all);
  if (!request.nodes && request.tasks) {
    const int each = request.tasks_per_node.value_or(1);
    nodes = std::min((*request.tasks + each - 1) / each, named > 0 ? named : static_cast<int>(rooms.size()));
  }
  if (!request.nodes && request.gpus > Gpus{0})
    nodes = std::min(nodes, static_cast<int>(request.gpus->count));
  const int tasks = request.tasks.value_or(nodes * request.tasks_per_node.value_or(1));
  if (nodes == 0 || nodes > std::ssize(rooms) ||
      std::ranges::count(rooms, true, &Room::is_named) < std::min(named, nodes))
    return std::nullopt;
  const auto useful_gpus = [&](const Room& room) {
    return std::min(room.free.gpus.size(), request.gpus.value_or(Gpus{0}));
  };
  if (free_gpus_in(std::span(rooms).first(nodes)) < request.gpus) put_best_first(rooms, useful_gpus);
  if (room_for_tasks(std::span(rooms).first(nodes)) < tasks)
    put_best_first(rooms, [&](const Room& room) { return std::pair(room.most_tasks, useful_gpus(room)); });
  rooms.resize(nodes);
  std::ranges::sort(rooms, {}, [](const Room& room) { return room.free.rank; });
  return room_for_tasks(rooms) >= tasks ? std::optional(tasks) : std::nullopt;
}

// One at a time to each in turn, while it has room. Requires: they have room for all.
std::vector<std::int64_t> dealt(std::int64_t amount, const std::vector<std::int64_t>& room) {
  std::vector<std::int64_t> given(room.size());
  for (std::size_t at = 0; amount > 0; at = (at + 1) % room.size()) {
    if (given[at] == room[at]) continue;
    ++given[at];
    --amount;
  }
  return given;
}

std::optional<std::vector<StepPart>> try_layout(std::vector<Room> rooms, const StepRequest& request) {
  const std::optional<int> all_tasks = choose_nodes(rooms, request);
  if (!all_tasks || free_gpus_in(rooms) < request.gpus) return std::nullopt;
  std::vector<std::int64_t> task_room;
  std::vector<std::int64_t> gpu_room;
  for (const Room& room : rooms) {
    task_room.push_back(room.most_tasks);
    gpu_room.push_back(room.free.gpus.size().count);
  }
  const std::vector<std::int64_t> tasks = dealt(*all_tasks, task_room);
  const std::vector<std::int64_t> gpus = dealt(request.gpus.value_or(Gpus{0}).count, gpu_room);

  std::vector<StepPart> parts;
  for (std::size_t at = 0; at < rooms.size(); ++at) {
    StepPart& part = parts.emplace_back(rooms[at].free);
    part.tasks = static_cast<int>(tasks[at]);
    if (request.exact) part.cpus = std::min(part.cpus, request.cpus_per_task * part.tasks);
    part.memory = request.memory.value_or(request.memory_per_task.value_or(Bytes{}) * part.tasks);
    if (!counts_gpus(request)) continue;
    part.gpus = part.gpus.lowest(std::max({Gpus{gpus[at]}, request.gpus_per_node.value_or(Gpus{0}),
                                           request.gpus_per_task.value_or(Gpus{0}) * part.tasks}));
  }
  return parts;
}

Result<> check_request(const Attempt& attempt, const StepRequest& request) {
  for (const auto& [name, count, most] :
       {std::tuple("tasks", request.tasks, limits::kStepTasks),
        {"nodes", request.nodes, limits::kNodes},
        {"tasks_per_node", request.tasks_per_node, limits::kStepTasksPerNode}}) {
    if (count && (count < 1 || count > most))
      return fail(ErrorCode::kInvalid, fmt::format("{} is {}, but must be from 1 to {}", name, *count, most));
  }
  if (request.cpus_per_task == MilliCpus{0})
    return fail(ErrorCode::kInvalid, "cpus_per_task must be above 0");
  if (request.tasks && request.nodes > request.tasks)
    return fail(ErrorCode::kInvalid, "the step has more nodes than tasks");
  if (request.name.size() + request.key.size() > 2 * limits::kNameBytes || request.name.contains('\0'))
    return fail(ErrorCode::kInvalid,
                fmt::format("a step's name is text of up to {} bytes", limits::kNameBytes));
  std::set<std::string_view> own;
  for (const Task& task : attempt.tasks) own.insert(task.node);
  for (const std::string& node : request.on_nodes.names) {
    if (!own.contains(node))
      return fail(ErrorCode::kNeverFits, "the job does not have node " + in_quotes(node));
  }
  return {};
}

}  // namespace

Result<std::vector<StepPart>> lay_out_step(const Attempt& attempt, const StepRequest& request) {
  MUSTER_TRY(check_request(attempt, request));
  if (auto parts = try_layout(rooms_for(attempt, request, !request.overlap), request))
    return std::move(*parts);
  if (try_layout(rooms_for(attempt, request, /*beside_others=*/false), request)) {
    return fail(ErrorCode::kConflict, "other steps are using what it needs",
                "wait for them, or let it overlap with them");
  }
  const Task& first = attempt.tasks.front();
  return fail(
      ErrorCode::kNeverFits,
      fmt::format("the step asks for more than its job has: {}, the first with {}, {} and {} of memory",
                  counted(std::ssize(attempt.tasks), "node"), amount_of("cpus", {first.cpus.count}),
                  gpus_text(first.gpu_amount()), rounded(first.memory)));
}

}  // namespace muster::control
