#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "format/records.h"

// Who has used what, and what that has cost.
namespace muster::api {

enum class UsageKey : std::uint8_t { kUser, kQueue, kProject, kGpuType, kDay, kMonth, kJob, kPool };

struct UsageQuery {
  std::optional<Instant> since;
  std::optional<Instant> until;
  std::vector<UsageKey> by{UsageKey::kUser};
  std::string user;
  std::string queue;
  std::string project;
  std::string gpu_type;
  int idle_below = 10;
  Duration idle_for = 10min;
};

struct UsageRow {
  std::vector<std::string> keys;
  double gpu_hours = 0;
  double measured_gpu_hours = 0;
  double used_gpu_hours = 0;
  double cpu_hours = 0;
  double energy_kwh = 0;
  double cost = 0;
  double preempted_gpu_hours = 0;
  double faulted_gpu_hours = 0;
  double carbon_kg = 0;
};

struct IdleJob {
  JobId job{};
  std::string name;
  std::string user;
  std::string queue;
  double idle_gpu_hours = 0;
  double utilization = 0;
  std::optional<Instant> idle_since;
};

struct Usage {
  Instant since;
  Instant until;
  std::vector<UsageKey> by;
  bool has_prices = false;
  bool has_carbon = false;
  std::string currency;
  std::vector<UsageRow> rows;
  UsageRow total;
  std::vector<IdleJob> idle_jobs;
  std::vector<std::string> notes;
};

struct BudgetList {
  std::vector<BudgetStatus> budgets;
};

}  // namespace muster::api

namespace muster::format {

[[nodiscard]] Names names_of(Tag<api::UsageKey>);
[[nodiscard]] const Record& record_of(Tag<api::UsageQuery>);
[[nodiscard]] const Record& record_of(Tag<api::Usage>);
[[nodiscard]] const Record& record_of(Tag<api::BudgetList>);

// The rows, without their total. A spreadsheet takes none of their texts for a formula.
[[nodiscard]] std::string csv_of(const api::Usage& usage);

}  // namespace muster::format
