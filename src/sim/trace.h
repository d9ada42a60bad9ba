#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sim/scenario.h"

namespace muster::sim {

// A job as a trace has it, before it is fitted to a cluster.
struct TraceJob {
  std::string name;
  std::string user;
  std::vector<std::string> queues;  // The first of these that the cluster has is its queue.
  Duration submit{};
  Duration runtime{};
  std::optional<Duration> wait;  // As it really was.
  std::optional<Duration> time;
  std::optional<Duration> checkpoint;
  MilliGpus gpus;
  std::vector<std::string> gpu_type;
  std::optional<int> nodes;
  std::optional<MilliCpus> cpus;  // In total,
  std::optional<Bytes> memory;    // like this.
  int priority = 0;
  bool is_pod = false;       // It is on one node or on none.
  bool is_timeless = false;  // It starts at once or never, and stays for good.
};

// Something that is so of some rows, such as why they were left out.
struct Remark {
  std::int64_t rows = 0;
  int first_line = 0;
  std::string example;
};

struct Trace {
  std::string format;
  std::vector<TraceJob> jobs;              // Their times count from the first submission.
  std::map<std::string, Remark> left_out;  // By what they have, or lack.
  std::vector<std::string> notes;

  void leave_out(const std::string& why, int line, const std::string& example = {});
};

// Recognises the format from the content, which may be compressed with gzip. A row that can't be used is
// counted; it is an error if none can, or if a value could be read in two ways.
[[nodiscard]] Result<Trace> read_trace(std::string_view bytes, const std::string& source);

// Adds the trace's jobs to the scenario, spread over its nodes. Returns how many were changed in which way.
std::map<std::string, std::int64_t> add_trace(Scenario& scenario, const Trace& trace);

}  // namespace muster::sim
