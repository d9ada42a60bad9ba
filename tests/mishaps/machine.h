#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "agent/liaison.h"
#include "timeline.h"

namespace muster::testing {

// A node with four GPUs. Its agent's side of the protocol is the real one; its processes and its records are
// data. A task runs for $RUN_MS and exits with $EXIT.
class Machine final : agent::Workplace {
 public:
  static constexpr int kGpus = 4;
  using OnLaunch = std::function<void(const Machine&, const TaskId&, GpuSet)>;
  using OnEnd = std::function<void(const TaskId&, const TaskEnd&)>;

  Machine(agent::Membership membership, OnLaunch on_launch, OnEnd on_end);

  void start_agent();
  void kill_agent();
  void freeze_agent(Duration time);
  // The agent must be dead. Records are not synced, so any of their changes may be lost.
  void lose_power();
  void grade_gpu(int index, GpuGrade grade);

  [[nodiscard]] const std::string& name() const { return membership_.name; }
  [[nodiscard]] bool has_agent() const { return loop_ != nullptr; }
  [[nodiscard]] const std::map<TaskId, GpuSet>& processes() const { return processes_; }
  [[nodiscard]] bool has_records() const { return !records_.empty(); }

 private:
  [[nodiscard]] NodeReport report() const override;
  [[nodiscard]] std::vector<GpuReading> readings() const override { return {}; }
  [[nodiscard]] bool knows(const TaskId& task) const override {
    return processes_.contains(task) || records_.contains(task);
  }
  [[nodiscard]] std::vector<TaskId> running() const override;
  [[nodiscard]] std::vector<protocol::Ended> ended() const override;
  void obey(protocol::Message& order) override;
  void joined(const agent::Membership& membership, const protocol::Welcome&, bool) override {
    membership_ = membership;
  }
  void disconnected() override {}
  void refused(const Error& why) override;

  void launch(const protocol::Launch& launch);
  void end_after(Duration delay, const TaskId& task, TaskEnd end);
  void in_agent(net::Callback code);

  agent::Membership membership_;
  OnLaunch on_launch_;
  OnEnd on_end_;
  Duration clock_error_;
  int boots_ = 0;
  NodeHealth health_;
  std::map<TaskId, GpuSet> processes_;
  std::map<TaskId, TaskEnd> records_;
  std::map<TaskId, TaskEnd> deleted_records_;
  std::unique_ptr<net::Loop> loop_;
  std::optional<agent::Liaison> liaison_;
};

}  // namespace muster::testing
