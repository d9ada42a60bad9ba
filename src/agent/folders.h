#pragma once

#include <string>

#include "model/ids.h"
#include "model/job_spec.h"

namespace muster::agent {

// The layout of an agent's state folder, which the agent and its supervisors share.
struct Folders {
  std::string state;
  std::string boot_id;

  [[nodiscard]] std::string supervisors() const { return state + "/supervisors"; }
  [[nodiscard]] std::string socket_of(const std::string& supervisor) const {
    return supervisors() + "/" + supervisor;
  }

  // Where each supervisor is reached for its task's steps.
  [[nodiscard]] std::string doors() const { return state + "/doors"; }
  [[nodiscard]] std::string door_of(const std::string& supervisor) const {
    return doors() + "/" + supervisor;
  }

  // One folder for each boot, so a task that a restart cut short can be told from one that lost its
  // supervisor.
  [[nodiscard]] std::string all_records() const { return state + "/tasks"; }
  [[nodiscard]] std::string records() const { return all_records() + "/" + boot_id; }
  [[nodiscard]] std::string record_of(const TaskId& task) const { return records() + "/" + to_text(task); }

  [[nodiscard]] std::string partitions() const { return state + "/partitions"; }

  [[nodiscard]] std::string output() const { return state + "/output"; }
  [[nodiscard]] std::string output_of(const TaskId& task, OutputStream stream) const {
    return output() + "/" + to_text(task) + (stream == OutputStream::kStdout ? ".out" : ".err");
  }
  [[nodiscard]] std::string span_of(const TaskId& task, OutputStream stream) const {
    return output_of(task, stream) + ".span";
  }
};

}  // namespace muster::agent
