#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/budget.h"
#include "model/federation.h"
#include "model/grid.h"
#include "model/job_spec.h"
#include "model/learned.h"
#include "model/node.h"
#include "model/pool.h"
#include "model/security.h"
#include "model/staging.h"
#include "model/time.h"
#include "model/upkeep.h"

namespace muster {

struct NodeEntry {
  HostList names;
  NodeDeclaration declared;
};

enum class Order : std::uint8_t { kFair, kFifo, kShortest };

// A waiting job gains a point of priority each `every`.
struct Ageing {
  Duration every{};
  int up_to = 10;
};

// For each user, over a queue and all beneath it.
struct UserLimit {
  std::optional<Gpus> gpus;
  std::optional<int> running;
  std::optional<int> waiting;
};

// What a queue leaves out of these, it has from its parent.
struct QueueRules {
  std::optional<Order> order;
  std::optional<bool> priority_preemption;
  std::optional<bool> time_sharing;
  std::optional<Duration> min_runtime;
  std::optional<Ageing> ageing;
  std::optional<Duration> default_time;
  std::optional<Duration> max_time;
  std::optional<Duration> grace;
  std::optional<Duration> max_grace;
  std::optional<Duration> max_silence;
  std::optional<Duration> max_idle;
  std::optional<int> max_priority;
};

struct QueueConfig {
  std::string name;
  Quantities guarantee;
  Quantities limit;
  Quantity weight{Quantity::kOne};
  UserLimit user_limit;
  Audience default_for;
  Audience allow;  // To submit here or beneath. If empty, whoever may above.
  QueueRules rules;
  std::vector<QueueConfig> queues;
};

struct NodeSet {
  std::string name;
  HostList nodes;
  Audience allow;  // If empty, everyone.
  std::optional<Duration> default_time;
  std::optional<Duration> max_time;
};

struct PortRange {
  int first = 20000;  // Below Linux's ephemeral ports, which any outgoing connection may take.
  int last = 29399;   // Below torchrun's own defaults.
};

// How Slurm's commands are to be understood.
struct SlurmWords {
  std::string cluster = "muster";
  std::string default_partition;
  std::map<std::string, int> qos;  // The priority of each, besides `normal`.
  std::optional<Bytes> memory_per_cpu;
};

struct KubernetesRules {
  // The queues that each namespace may use, with all beneath them; its default first. `*` is for the others.
  std::map<std::string, std::vector<std::string>> namespaces;
  std::vector<std::string> scheduler_names{"muster"};  // The pods with these are ours.
  Labels labels;                                       // muster's name for a label of nodes, and Kubernetes'.
  Duration replace_within = 2min;
  int connections = 16;

  // Those of its nodes that pods have asked for, with one amount of each. The core fills this in.
  Quantities resources;
};

// A site's whole configuration. `format` hands out only ones that it has checked.
struct Config {
  std::string listen;
  std::string advertise;
  std::string database;              // PostgreSQL's URL. If empty, SQLite in the state folder.
  std::vector<std::string> servers;  // The addresses of all that share it.
  std::vector<std::string> admins;
  Security security;
  std::vector<std::string> topology;
  std::string topology_file;
  std::map<std::string, Labels> imported_labels;  // From that file, by node.
  bool defragment = false;
  std::vector<NodeEntry> nodes;
  std::vector<NodeSet> node_sets;
  std::vector<Pool> pools;
  Quantities resources;
  std::vector<QueueConfig> queues{{.name = "default"}};
  UserLimit user_limit;
  bool rebalance = false;
  int reservation_depth = 8;
  Duration usage_half_life = 24h * 7;
  Prices prices;
  std::vector<Budget> budgets;
  GridSource carbon;
  GridSource power_price;
  double gpu_watts = 500;  // Where nothing has been measured.
  Federation federation;
  Environment env;
  std::string interface;
  PortRange ports;
  std::int64_t max_jobs = 2'000'000;  // That wait or run. Beyond either of these, submissions are put off.
  std::optional<Bytes> max_memory;    // Of the server. If absent, half of what it could have.
  Duration keep_ended = 24h * 30;
  Duration keep_usage = 24h * 3650;
  Duration node_grace = 5min;
  Duration outage_grace = 1h;  // Instead, while most nodes are away.
  HealthRules health;
  std::vector<AlertReceiver> alerts;
  std::string checkpoint_root;
  StagingRules staging;
  std::string suspend_hook;
  SlurmWords slurm;
  KubernetesRules kubernetes;

  // From the scheduler that the site had before.
  JobId first_job_id{1};
  std::vector<PastUsage> past_usage;

  // For a replay, which begins at time 0: when that was, and what had been spent by then.
  Duration calendar_offset{};
  std::vector<Spending> past_spending;

  // Requires: it is carbon or cost.
  [[nodiscard]] GridSource& source_of(Optimize aim) {
    return aim == Optimize::kCarbon ? carbon : power_price;
  }
  [[nodiscard]] const GridSource& source_of(Optimize aim) const {
    return aim == Optimize::kCarbon ? carbon : power_price;
  }
};

}  // namespace muster
