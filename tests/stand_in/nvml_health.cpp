// The stand-in's health. A test sets it through files in STAND_IN_STATE, named for a card's index:
//
//   xids.0        its Xid events, one on a line, to be appended to
//   corrected.0, uncorrected.0, remapped.0, pending.0, unmappable.0, celsius.0, slowdown.0, links.0,
//   recovery.0, busy.0, watts.0
//   lost.0, hang.0    1 if it has fallen off the bus, or while its driver does not answer
#include <array>
#include <chrono>
#include <fstream>
#include <iterator>
#include <thread>
#include <vector>

#include "nvml.h"

// NOLINTBEGIN(readability-identifier-naming): the names and layouts are NVIDIA's.
struct nvmlEventData_t {
  const Card* device;
  unsigned long long eventType, eventData;
  unsigned gpuInstanceId, computeInstanceId;
};
struct nvmlTemperature_v1_t {
  unsigned version;
  int sensorType, temperature;
};
struct nvmlFieldValue_t {
  unsigned fieldId, scopeId;
  long long timestamp, latencyUsec;
  int valueType, nvmlReturn;
  unsigned long long value;
};
struct nvmlUtilization_t {
  unsigned gpu, memory;
};

namespace {

struct EventSet {
  const Card* card = nullptr;
  std::size_t seen = 0;
};

std::vector<unsigned> numbers(const Card* card, const char* name) {
  std::ifstream file(state_folder() + "/" + name + "." + std::to_string(card->index));
  return {std::istream_iterator<unsigned>(file), std::istream_iterator<unsigned>()};
}

unsigned number(const Card* card, const char* name, unsigned otherwise = 0) {
  const std::vector<unsigned> all = numbers(card, name);
  return all.empty() ? otherwise : all.front();
}

int answer(const Card* card) {
  while (number(card, "hang") != 0) std::this_thread::sleep_for(std::chrono::milliseconds(20));
  return number(card, "lost") == 0 ? kSuccess : kLost;
}

}  // namespace

extern "C" {

int nvmlEventSetCreate(EventSet** set) {
  static std::array<EventSet, 64> sets;
  static std::size_t made = 0;
  *set = &sets.at(made++);
  return kSuccess;
}

int nvmlDeviceRegisterEvents(const Card* card, unsigned long long types, EventSet* set) {
  *set = {.card = card, .seen = numbers(card, "xids").size()};
  return types == 0x8 ? kSuccess : kNotSupported;
}

int nvmlEventSetWait_v2(EventSet* set, nvmlEventData_t* event, unsigned) {
  const std::vector<unsigned> xids = numbers(set->card, "xids");
  if (xids.size() <= set->seen) return kTimeout;
  *event = {.device = set->card,
            .eventType = 0x8,
            .eventData = xids[set->seen++],
            .gpuInstanceId = ~0U,
            .computeInstanceId = ~0U};
  return kSuccess;
}

int nvmlDeviceGetUtilizationRates(const Card* card, nvmlUtilization_t* busy) {
  *busy = {.gpu = number(card, "busy", 10U * card->index), .memory = 1};
  return answer(card);
}

int nvmlDeviceGetPowerUsage(const Card* card, unsigned* milliwatts) {
  *milliwatts = number(card, "watts", 100) * 1000;
  return answer(card);
}

int nvmlDeviceGetTotalEccErrors(const Card* card, int type, int counter, unsigned long long* errors) {
  *errors = number(card, type == 0 ? "corrected" : "uncorrected");
  return counter == 1 ? answer(card) : kInvalid;
}

int nvmlDeviceGetRemappedRows(const Card* card, unsigned* corrected, unsigned* uncorrected, unsigned* pending,
                              unsigned* failed) {
  *corrected = number(card, "remapped");
  *uncorrected = 0;
  *pending = number(card, "pending");
  *failed = number(card, "unmappable");
  return answer(card);
}

int nvmlDeviceGetTemperature(const Card* card, int sensor, unsigned* celsius) {
  *celsius = number(card, "celsius", 40);
  return sensor == 0 ? answer(card) : kInvalid;
}

int nvmlDeviceGetTemperatureV(const Card* card, nvmlTemperature_v1_t* heat) {
  if (setting("STAND_IN_OLD_DRIVER", 0) != 0 || heat->version != (12U | (1U << 24))) return kWrongVersion;
  heat->temperature = static_cast<int>(number(card, "celsius", 40));
  return answer(card);
}

int nvmlDeviceGetCurrentClocksEventReasons(const Card* card, unsigned long long* reasons) {
  *reasons = number(card, "slowdown");
  return answer(card);
}

int nvmlDeviceGetNvLinkState(const Card* card, unsigned link, int* is_active) {
  *is_active = link < number(card, "links", 18) ? 1 : 0;
  return link < 18 ? answer(card) : kInvalid;
}

int nvmlDeviceGetFieldValues(const Card* card, int count, nvmlFieldValue_t* field) {
  // Its links send a mebibyte in each millisecond.
  const bool asks_for_all_links = field->fieldId == 138 && field->scopeId == ~0U;
  const auto now = std::chrono::steady_clock::now().time_since_epoch() / std::chrono::milliseconds(1);
  field->valueType = asks_for_all_links ? 3 : 1;
  field->nvmlReturn = field->fieldId == 230 || asks_for_all_links ? kSuccess : kNotSupported;
  field->value = asks_for_all_links ? now * 1024 : number(card, "recovery");
  return count == 1 ? answer(card) : kInvalid;
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming)
