// A stand-in for libnvidia-ml.so.1, with the structures laid out as NVIDIA's reference manual gives them.
//
//   STAND_IN_GPUS     how many; default 4. Each half is an NVLink island and a NUMA node.
//   STAND_IN_LOST     the index of one that has fallen off the bus
//   STAND_IN_MIG      the index of one in MIG mode
//   STAND_IN_CLIQUE   its NVLink domain among nodes
//   STAND_IN_STATE    a folder, in which use.PID holds "CARD MIB" for a process, and where MIG has its state
//   STAND_IN_NO_DRIVER, STAND_IN_OLD_DRIVER
#include "nvml.h"

#include <array>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <utility>

// NOLINTBEGIN(readability-identifier-naming,modernize-avoid-c-arrays): the names and layouts are NVIDIA's.
struct nvmlMemory_t {
  unsigned long long total, free, used;
};

struct nvmlMemory_v2_t {
  unsigned version;
  unsigned long long total, reserved, free, used;
};

struct nvmlPciInfo_t {
  char busIdLegacy[16];
  unsigned domain, bus, device, pciDeviceId, pciSubSystemId;
  char busId[32];
};

struct nvmlGpuFabricInfo_v2_t {
  unsigned version;
  unsigned char clusterUuid[16];
  int status;
  unsigned cliqueId;
  unsigned char state;
  unsigned healthMask;
};

struct nvmlProcessInfo_t {
  unsigned pid;
  unsigned long long usedGpuMemory;
  unsigned gpuInstanceId, computeInstanceId;
};

namespace {

constexpr unsigned long long kGibibyte = 1ULL << 30;

int count() { return setting("STAND_IN_GPUS", 4); }
int half_of(const Card* card) { return card->index * 2 < count() ? 0 : 1; }
bool is_old() { return setting("STAND_IN_OLD_DRIVER", 0) != 0; }

}  // namespace

extern "C" {

int nvmlInit_v2() { return setting("STAND_IN_NO_DRIVER", 0) != 0 ? kNoDriver : kSuccess; }

const char* nvmlErrorString(int result) {
  if (result == kNoDriver) return "Driver Not Loaded";
  return result == kLost ? "GPU is lost" : "Unknown Error";
}

int nvmlDeviceGetCount_v2(unsigned* devices) {
  *devices = count();
  return kSuccess;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, Card** card) {
  static std::array<Card, 64> cards;
  if (static_cast<int>(index) >= count()) return kInvalid;
  if (static_cast<int>(index) == setting("STAND_IN_LOST", -1)) return kLost;
  cards.at(index).index = static_cast<int>(index);
  *card = &cards.at(index);
  return kSuccess;
}

int nvmlDeviceGetUUID(const Card* card, char* text, unsigned size) {
  if (card->start >= 0)
    return std::snprintf(text, size, "MIG-%d-%d", card->index, card->start) > 0 ? kSuccess : kInvalid;
  return std::snprintf(text, size, "GPU-00000000-1111-2222-3333-%012d", card->index) > 0 ? kSuccess
                                                                                         : kInvalid;
}

int nvmlDeviceGetName(const Card*, char* text, unsigned size) {
  return std::snprintf(text, size, "NVIDIA H100 80GB HBM3") > 0 ? kSuccess : kInvalid;
}

int nvmlDeviceGetMemoryInfo(const Card* card, nvmlMemory_t* memory) {
  const unsigned long long used = kGibibyte * card->index;
  *memory = {.total = 80 * kGibibyte, .free = (80 * kGibibyte) - used, .used = used};
  return kSuccess;
}

int nvmlDeviceGetMemoryInfo_v2(const Card* card, nvmlMemory_v2_t* memory) {
  if (is_old() || memory->version != (40U | (2U << 24))) return kWrongVersion;
  const unsigned long long used = kGibibyte * card->index;
  *memory = {.version = memory->version,
             .total = 80 * kGibibyte,
             .reserved = kGibibyte,
             .free = (79 * kGibibyte) - used,
             .used = used};
  return kSuccess;
}

int nvmlDeviceGetPciInfo_v3(const Card* card, nvmlPciInfo_t* pci) {
  *pci = {.bus = 0x10U + card->index};
  return std::snprintf(pci->busId, sizeof pci->busId, "00000000:%02X:00.0", pci->bus) > 0 ? kSuccess
                                                                                          : kInvalid;
}

// Not in the order of the indices, as on many real machines.
int nvmlDeviceGetMinorNumber(const Card* card, unsigned* minor) {
  *minor = count() - 1 - card->index;
  return kSuccess;
}

int nvmlDeviceGetNumaNodeId(const Card* card, unsigned* node) {
  *node = half_of(card);
  return is_old() ? kNotSupported : kSuccess;
}

int nvmlDeviceGetGpuFabricInfoV(const Card*, nvmlGpuFabricInfo_v2_t* fabric) {
  if (fabric->version != (36U | (2U << 24))) return kWrongVersion;
  const int clique = setting("STAND_IN_CLIQUE", 0);
  *fabric = {.version = fabric->version, .cliqueId = static_cast<unsigned>(clique), .state = 3};
  fabric->clusterUuid[0] = clique == 0 ? 0 : 0xAB;
  return kSuccess;
}

int nvmlDeviceGetComputeRunningProcesses_v3(const Card* card, unsigned* count, nvmlProcessInfo_t* processes) {
  const unsigned room = std::exchange(*count, 0);
  std::error_code ignored;
  for (const auto& file : std::filesystem::directory_iterator(state_folder(), ignored)) {
    int index = -1;
    unsigned long long mebibytes = 0;
    if (file.path().stem() != "use" || !(std::ifstream(file.path()) >> index >> mebibytes) ||
        index != card->index)
      continue;
    const auto pid = static_cast<unsigned>(std::stoul(file.path().extension().string().substr(1)));
    if ((*count)++ < room) processes[*count - 1] = {.pid = pid, .usedGpuMemory = mebibytes << 20};
  }
  return *count <= room ? kSuccess : kTooSmall;
}

int nvmlDeviceGetP2PStatus(const Card* a, const Card* b, int capability, int* status) {
  *status = half_of(a) == half_of(b) ? 0 : 5;
  return capability == 2 ? kSuccess : kInvalid;
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming,modernize-avoid-c-arrays)
