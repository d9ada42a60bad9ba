// The stand-in's MIG, which keeps to the rules of an H100. Its state is in files:
//
//   mode.CARD       the card is in MIG mode
//   gi.CARD.START   a GPU instance; holds its profile's id
//   ci.CARD.START   its compute instance
//   busy.CARD       the mode can't be changed
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <fstream>
#include <vector>

#include "nvml.h"

// NOLINTBEGIN(readability-identifier-naming,modernize-avoid-c-arrays): the names and layouts are NVIDIA's.
struct nvmlGpuInstanceProfileInfo_v2_t {
  unsigned version, id, isP2pSupported, sliceCount, instanceCount, multiprocessorCount;
  unsigned copyEngineCount, decoderCount, encoderCount, jpegCount, ofaCount;
  unsigned long long memorySizeMB;
  char name[96];
};

struct nvmlComputeInstanceProfileInfo_t {
  unsigned id, sliceCount, instanceCount, multiprocessorCount;
  unsigned sharedCopyEngineCount, sharedDecoderCount, sharedEncoderCount, sharedJpegCount, sharedOfaCount;
};

struct nvmlGpuInstancePlacement_t {
  unsigned start, size;
};

struct nvmlGpuInstanceInfo_t {
  Card* device;
  unsigned id, profileId;
  nvmlGpuInstancePlacement_t placement;
};

namespace {

struct Profile {
  unsigned number, id, compute, size;
  const char* name;
  std::vector<unsigned> starts;
};

const std::vector<Profile> kProfiles{{0, 19, 1, 1, "MIG 1g.10gb", {0, 1, 2, 3, 4, 5, 6}},
                                     {1, 14, 2, 2, "MIG 2g.20gb", {0, 2, 4}},
                                     {2, 9, 3, 4, "MIG 3g.40gb", {0, 4}},
                                     {3, 5, 4, 4, "MIG 4g.40gb", {0}},
                                     {4, 0, 7, 8, "MIG 7g.80gb", {0}},
                                     {7, 20, 1, 1, "MIG 1g.10gb+me", {0, 1, 2, 3, 4, 5, 6}},
                                     {9, 15, 1, 2, "MIG 1g.20gb", {0, 2, 4, 6}}};
constexpr std::array<unsigned, 5> kComputeSlices{1, 2, 3, 4, 7};
constexpr int kStarts = 7;
constexpr unsigned kFirstId = 10;

const Profile* profile_with(unsigned Profile::* key, unsigned value) {
  const auto found = std::ranges::find(kProfiles, value, key);
  return found == kProfiles.end() ? nullptr : &*found;
}

std::string file_of(const char* what, const Card& card) {
  const std::string start = card.start < 0 ? "" : "." + std::to_string(card.start);
  return state_folder() + "/" + what + "." + std::to_string(card.index) + start;
}

bool exists(const char* what, const Card& card) { return ::access(file_of(what, card).c_str(), F_OK) == 0; }
bool is_partitioned(const Card* card) {
  return card->index == setting("STAND_IN_MIG", -1) || exists("mode", *card);
}

Card* instance_at(const Card* card, int start) {
  static std::array<std::array<Card, kStarts>, 64> handles;
  return &(handles.at(card->index).at(start) = {.index = card->index, .start = start});
}

// Null if there is no such instance.
const Profile* profile_of(const Card* instance) {
  unsigned id = 0;
  return std::ifstream(file_of("gi", *instance)) >> id ? profile_with(&Profile::id, id) : nullptr;
}

bool is_covered(const Card* card, unsigned first, unsigned size) {
  for (int start = 0; start < kStarts; ++start) {
    const Profile* other = profile_of(instance_at(card, start));
    if (other != nullptr && static_cast<unsigned>(start) < first + size && first < start + other->size)
      return true;
  }
  return false;
}

}  // namespace

extern "C" {

int nvmlDeviceGetMigMode(const Card* card, unsigned* current, unsigned* pending) {
  *current = *pending = is_partitioned(card) ? 1 : 0;
  return kSuccess;
}

int nvmlDeviceSetMigMode(const Card* card, unsigned mode, int* activation) {
  *activation = exists("busy", *card) || is_covered(card, 0, 8) ? kInUse : kSuccess;
  if (*activation != kSuccess) return kSuccess;
  if (mode == 0) return ::unlink(file_of("mode", *card).c_str()) == 0 ? kSuccess : kInvalid;
  return std::ofstream(file_of("mode", *card)) ? kSuccess : kInvalid;
}

int nvmlDeviceGetGpuInstanceProfileInfoV(const Card* card, unsigned number,
                                         nvmlGpuInstanceProfileInfo_v2_t* info) {
  const Profile* profile = profile_with(&Profile::number, number);
  if (info->version != (152U | (2U << 24))) return kWrongVersion;
  if (profile == nullptr || !is_partitioned(card)) return kNotSupported;
  *info = {.version = info->version, .id = profile->id, .sliceCount = profile->compute};
  return std::snprintf(info->name, sizeof info->name, "%s", profile->name) > 0 ? kSuccess : kInvalid;
}

int nvmlDeviceGetGpuInstancePossiblePlacements_v2(const Card*, unsigned id,
                                                  nvmlGpuInstancePlacement_t* places, unsigned* count) {
  const Profile* profile = profile_with(&Profile::id, id);
  if (profile == nullptr) return kInvalid;
  *count = 0;
  for (const unsigned start : profile->starts) places[(*count)++] = {.start = start, .size = profile->size};
  return kSuccess;
}

int nvmlDeviceCreateGpuInstanceWithPlacement(const Card* card, unsigned id,
                                             const nvmlGpuInstancePlacement_t* place, Card** made) {
  const Profile* profile = profile_with(&Profile::id, id);
  if (!is_partitioned(card)) return kNotSupported;
  if (profile == nullptr || place->size != profile->size ||
      std::ranges::count(profile->starts, place->start) == 0)
    return kInvalid;
  if (is_covered(card, place->start, place->size)) return kNoResources;
  *made = instance_at(card, static_cast<int>(place->start));
  return std::ofstream(file_of("gi", **made)) << id ? kSuccess : kInvalid;
}

int nvmlDeviceGetGpuInstances(const Card* card, unsigned id, Card** instances, unsigned* count) {
  *count = 0;
  for (int start = 0; start < kStarts; ++start) {
    const Profile* profile = profile_of(instance_at(card, start));
    if (profile != nullptr && profile->id == id) instances[(*count)++] = instance_at(card, start);
  }
  return kSuccess;
}

int nvmlGpuInstanceGetInfo(const Card* instance, nvmlGpuInstanceInfo_t* info) {
  const Profile* profile = profile_of(instance);
  if (profile == nullptr) return kInvalid;
  const auto start = static_cast<unsigned>(instance->start);
  *info = {
      .id = kFirstId + start, .profileId = profile->id, .placement = {.start = start, .size = profile->size}};
  return kSuccess;
}

int nvmlGpuInstanceDestroy(const Card* instance) {
  if (exists("ci", *instance)) return kInUse;
  return ::unlink(file_of("gi", *instance).c_str()) == 0 ? kSuccess : kInvalid;
}

int nvmlGpuInstanceGetComputeInstanceProfileInfo(const Card* instance, unsigned number, unsigned engines,
                                                 nvmlComputeInstanceProfileInfo_t* info) {
  const Profile* profile = profile_of(instance);
  if (profile == nullptr || engines != 0) return kInvalid;
  if (number >= kComputeSlices.size() || kComputeSlices.at(number) > profile->compute) return kNotSupported;
  *info = {.id = number, .sliceCount = kComputeSlices.at(number)};
  return kSuccess;
}

int nvmlGpuInstanceCreateComputeInstance(Card* instance, unsigned id, Card** made) {
  *made = instance;
  return std::ofstream(file_of("ci", *instance)) << id ? kSuccess : kInvalid;
}

int nvmlGpuInstanceGetComputeInstances(Card* instance, unsigned id, Card** computes, unsigned* count) {
  unsigned own = 0;
  *count = std::ifstream(file_of("ci", *instance)) >> own && own == id ? 1 : 0;
  computes[0] = instance;
  return kSuccess;
}

int nvmlComputeInstanceDestroy(const Card* compute) {
  return ::unlink(file_of("ci", *compute).c_str()) == 0 ? kSuccess : kInvalid;
}

int nvmlDeviceGetMaxMigDeviceCount(const Card*, unsigned* count) {
  *count = kStarts;
  return kSuccess;
}

int nvmlDeviceGetMigDeviceHandleByIndex(const Card* card, unsigned slot, Card** device) {
  *device = instance_at(card, static_cast<int>(slot));
  return exists("ci", **device) ? kSuccess : kNotFound;
}

int nvmlDeviceGetGpuInstanceId(const Card* device, unsigned* id) {
  *id = kFirstId + device->start;
  return device->start < 0 ? kNotSupported : kSuccess;
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming,modernize-avoid-c-arrays)
