#include "machine.h"

#include <gtest/gtest.h>

#include <ranges>
#include <utility>

#include "format/units.h"

namespace muster::testing {

Machine::Machine(agent::Membership membership, OnLaunch on_launch, OnEnd on_end)
    : membership_(std::move(membership)),
      on_launch_(std::move(on_launch)),
      on_end_(std::move(on_end)),
      clock_error_(Duration(Timeline::get().below(600'000)) - 5min) {}

void Machine::start_agent() {
  if (has_agent()) return;
  loop_ = std::make_unique<net::Loop>();
  loop_->context().host = name();
  loop_->context().clock_error = clock_error_;
  Workplace& self = *this;
  liaison_.emplace(*loop_, self, membership_, membership_.endpoint_at(membership_.server).value());
  in_agent([this] { liaison_->start(); });
}

void Machine::kill_agent() {
  liaison_.reset();
  loop_.reset();
}

void Machine::freeze_agent(Duration time) {
  if (has_agent()) loop_->context().frozen_until = Timeline::get().now() + time;
}

void Machine::lose_power() {
  ++boots_;
  processes_.clear();
  health_ = {};
  std::erase_if(records_, [](const auto&) { return Timeline::get().one_in(2); });
  for (const auto& record : std::exchange(deleted_records_, {})) {
    if (Timeline::get().one_in(4)) records_.insert(record);
  }
}

void Machine::grade_gpu(int index, GpuGrade grade) {
  std::erase_if(health_.gpus, [&](const GpuHealth& gpu) { return gpu.index == index; });
  if (grade != GpuGrade::kHealthy) health_.gpus.push_back({.index = index, .grade = grade});
  in_agent([this] { liaison_->tell_of_health(health_); });
}

NodeReport Machine::report() const {
  const Hardware hardware{
      .cpus = kOneCpu * 16, .memory = kGibibyte * 64, .gpus = {kGpus}, .gpu_type = "h100"};
  return {
      .agent_id = membership_.id, .boot_id = std::to_string(boots_), .hardware = hardware, .health = health_};
}

std::vector<TaskId> Machine::running() const {
  const auto tasks = std::views::keys(processes_);
  return {tasks.begin(), tasks.end()};
}

std::vector<protocol::Ended> Machine::ended() const {
  std::vector<protocol::Ended> all;
  all.reserve(records_.size());
  for (const auto& [task, end] : records_) all.push_back({.task = task, .end = end});
  return all;
}

void Machine::obey(protocol::Message& order) {
  std::visit(
      protocol::Overloaded{
          [&](const protocol::Launch& wanted) { launch(wanted); },
          [&](const protocol::Halt& halt) {
            const Duration dying =
                Timeline::get().delay(2s) + Duration(Timeline::get().below(halt.grace.count() + 1));
            end_after(dying, halt.task, {.cause = Ending::kStopped, .signal = halt.signal});
          },
          [&](const protocol::Forget& forget) { deleted_records_.insert(records_.extract(forget.task)); },
          [](const auto&) {}},
      order);
}

void Machine::refused(const Error& why) { ADD_FAILURE() << name() << " was refused: " << why.message; }

void Machine::launch(const protocol::Launch& launch) {
  const auto number = [](std::string_view text) { return format::parse_integer(text, 0, INT32_MAX).value(); };
  GpuSet gpus;
  for (const std::string_view index : format::split(launch.env.at("CUDA_VISIBLE_DEVICES"), ','))
    gpus.insert(static_cast<int>(number(index)));
  on_launch_(*this, launch.task, gpus);
  processes_[launch.task] = gpus;
  end_after(Duration(number(launch.env.at("RUN_MS"))), launch.task,
            {.exit_code = static_cast<int>(number(launch.env.at("EXIT")))});
}

void Machine::end_after(Duration delay, const TaskId& task, TaskEnd end) {
  Timeline::get().after(delay, nullptr, [this, task, end = std::move(end)]() mutable {
    if (processes_.erase(task) == 0) return;
    end.at = Timeline::get().now() + clock_error_;
    records_[task] = end;
    on_end_(task, end);
    in_agent([this, task, end] { liaison_->tell_of_end({.task = task, .end = end}); });
  });
}

void Machine::in_agent(net::Callback code) {
  if (has_agent()) loop_->post(std::move(code));
}

}  // namespace muster::testing
