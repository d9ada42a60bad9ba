// What NVML says of a card's health. Each call may be unsupported, and then tells nothing.
#include <climits>
#include <cstring>

#include "agent/nvml.h"
#include "agent/nvml_driver.h"
#include "agent/supervisor.h"
#include "os/process.h"

namespace muster::agent {
namespace {

using nvml::Device;
using nvml::Driver;
using nvml::kSuccess;

constexpr int kGpuIsLost = 15;
constexpr int kResetRequired = 16;
constexpr unsigned long long kXidEvent = 0x8;
constexpr int kLifetimeCounter = 1;
constexpr unsigned kLinks = 18;
// By the hardware, for heat in software or in hardware, and by the power brake.
constexpr unsigned long long kSlowdowns = 0x8 | 0x20 | 0x40 | 0x80;

struct Utilization {
  unsigned gpu = 0;
  unsigned memory = 0;
};

struct Event {
  Device device = nullptr;
  unsigned long long type = 0;
  unsigned long long xid = 0;
  std::array<unsigned, 2> instance_ids{};
};

struct Temperature {
  unsigned version = nvml::version_of<Temperature>(1);
  int sensor = 0;
  int celsius = 0;
};

struct FieldValue {
  unsigned field = 0;
  unsigned scope = 0;
  std::array<long long, 2> times{};
  int type = 0;
  int result = nvml::kNotSupported;
  std::array<char, 8> value{};  // A union.
};

constexpr FieldValue kRecoveryAction{.field = 230};
constexpr FieldValue kKibibytesSentOnAllLinks{.field = 138, .scope = UINT_MAX};

template <class T>
std::optional<T> value_of(const Driver& driver, Device device, FieldValue field) {
  if (driver.call("nvmlDeviceGetFieldValues", device, 1, &field) != kSuccess || field.result != kSuccess)
    return std::nullopt;
  T value{};
  std::memcpy(&value, field.value.data(), sizeof value);
  return value;
}

std::vector<int> xids_in(const Driver& driver, nvml::EventSet events) {
  constexpr std::size_t kMostAtOnce = 1000;
  std::vector<int> xids;
  for (Event event; events != nullptr && xids.size() < kMostAtOnce &&
                    driver.call("nvmlEventSetWait_v2", events, &event, 0U) == kSuccess;)
    xids.push_back(static_cast<int>(event.xid));
  return xids;
}

std::optional<int> temperature_of(const Driver& driver, Device device) {
  if (Temperature heat; driver.call("nvmlDeviceGetTemperatureV", device, &heat) == kSuccess)
    return heat.celsius;
  if (unsigned celsius = 0; driver.call("nvmlDeviceGetTemperature", device, 0, &celsius) == kSuccess)
    return static_cast<int>(celsius);
  return std::nullopt;
}

bool is_slowed(const Driver& driver, Device device) {
  unsigned long long reasons = 0;
  for (const char* function :
       {"nvmlDeviceGetCurrentClocksEventReasons", "nvmlDeviceGetCurrentClocksThrottleReasons"}) {
    if (driver.call(function, device, &reasons) == kSuccess) return (reasons & kSlowdowns) != 0;
  }
  return false;
}

std::optional<int> links_up(const Driver& driver, Device device) {
  std::optional<int> up;
  for (unsigned link = 0; link < kLinks; ++link) {
    if (int is_active = 0; driver.call("nvmlDeviceGetNvLinkState", device, link, &is_active) == kSuccess)
      up = up.value_or(0) + (is_active == 0 ? 0 : 1);
  }
  return up;
}

void read_memory_errors(const Driver& driver, Device device, GpuSample& sample) {
  for (int type = 0;
       std::optional<std::int64_t> * errors : {&sample.corrected_errors, &sample.uncorrected_errors}) {
    if (unsigned long long count = 0;
        driver.call("nvmlDeviceGetTotalEccErrors", device, type++, kLifetimeCounter, &count) == kSuccess)
      *errors = static_cast<std::int64_t>(count % INT64_MAX);
  }
  unsigned corrected = 0;
  unsigned uncorrected = 0;
  unsigned pending = 0;
  unsigned failed = 0;
  if (driver.call("nvmlDeviceGetRemappedRows", device, &corrected, &uncorrected, &pending, &failed) !=
      kSuccess)
    return;
  sample.remapped_rows = std::int64_t{corrected} + uncorrected;
  sample.remap_pending = pending != 0;
  sample.remap_failed = failed != 0;
}

}  // namespace

nvml::EventSet nvml::listen_for_xids(const Driver& driver, Device device) {
  EventSet events = nullptr;
  if (device == nullptr || driver.call("nvmlEventSetCreate", &events) != kSuccess) return nullptr;
  if (driver.call("nvmlDeviceRegisterEvents", device, kXidEvent, events) == kSuccess) return events;
  std::ignore = driver.call("nvmlEventSetFree", events);
  return nullptr;
}

GpuSample Nvml::look_at(int card) const {
  const Driver& driver = *driver_;
  Device device = driver.devices[card];
  GpuSample sample{.reading = {.uuid = driver.uuids[card]}, .xids = xids_in(driver, driver.events[card])};

  Utilization busy;
  const int result = driver.call("nvmlDeviceGetUtilizationRates", device, &busy);
  if (result == kSuccess) sample.reading.utilization = static_cast<int>(busy.gpu);
  // A card in MIG mode has no utilization, so it is asked something else too.
  unsigned celsius = 0;
  sample.is_lost =
      result == kGpuIsLost || driver.call("nvmlDeviceGetTemperature", device, 0, &celsius) == kGpuIsLost;
  if (sample.is_lost) return sample;

  sample.reading.memory_used = nvml::memory_used_of(driver, device);
  sample.reading.temperature = temperature_of(driver, device);
  sample.is_slowed = is_slowed(driver, device);
  sample.links_up = links_up(driver, device);
  read_memory_errors(driver, device, sample);
  sample.asks_for_reset =
      result == kResetRequired || value_of<unsigned>(driver, device, kRecoveryAction) > 0U;
  if (unsigned milliwatts = 0; driver.call("nvmlDeviceGetPowerUsage", device, &milliwatts) == kSuccess)
    sample.reading.watts = static_cast<int>((milliwatts + 500LL) / 1000);
  if (const auto sent = value_of<unsigned long long>(driver, device, kKibibytesSentOnAllLinks))
    sample.nvlink_sent = static_cast<std::int64_t>(*sent * 1024 % INT64_MAX);
  // A supervisor adopts all that its task leaves behind, so it stays above them.
  for (const auto& [pid, memory] : nvml::memory_by_process(driver, device)) {
    if (os::descends_from(pid, kSupervisorName) == false)
      sample.strangers.push_back({.pid = pid, .memory = memory});
  }
  return sample;
}

}  // namespace muster::agent
