// Finding, making and removing MIG instances.
#include <algorithm>
#include <span>

#include "agent/nvml.h"
#include "agent/nvml_driver.h"
#include "format/units.h"

namespace muster::agent {
namespace nvml {
namespace {

using GpuInstance = struct OpaqueGpuInstance*;
using ComputeInstance = struct OpaqueComputeInstance*;

// Profiles are asked for by these numbers, from 0. Each then has an id, which is another number.
constexpr unsigned kGpuProfiles = 0x11;
constexpr unsigned kComputeProfiles = 8;
constexpr unsigned kSharedEngines = 0;
constexpr std::size_t kMostOfAProfile = 16;

struct ProfileInfo {
  unsigned version = version_of<ProfileInfo>(2);
  unsigned id = 0;
  unsigned has_p2p = 0;
  unsigned compute_slices = 0;
  std::array<unsigned, 7> engine_counts{};
  unsigned long long memory_mib = 0;
  Text name{};
};

struct ComputeProfileInfo {
  unsigned id = 0;
  unsigned compute_slices = 0;
  std::array<unsigned, 7> engine_counts{};
};

struct Placement {
  unsigned start = 0;
  unsigned size = 0;

  friend bool operator==(Placement, Placement) = default;
};

struct InstanceInfo {
  Device device = nullptr;
  unsigned id = 0;
  unsigned profile_id = 0;
  Placement placement;
};

struct Profile {
  ProfileInfo info;
  std::vector<Placement> placements;
};

struct Found {
  GpuInstance handle = nullptr;
  InstanceInfo info;
  std::string profile;
};

// For the calls that fill an array and say how much of it.
template <class Item, class Handle>
Result<std::vector<Item>> list_of(const Driver& driver, const char* name, Handle handle,
                                  unsigned profile_id) {
  std::vector<Item> items(kMostOfAProfile);
  auto count = static_cast<unsigned>(items.size());
  MUSTER_TRY(driver.must(name, handle, profile_id, items.data(), &count));
  items.resize(std::min<std::size_t>(count, items.size()));
  return items;
}

std::vector<Profile> profiles_of(const Driver& driver, Device device) {
  std::vector<Profile> profiles;
  for (unsigned number = 0; number < kGpuProfiles; ++number) {
    ProfileInfo info;
    if (driver.call("nvmlDeviceGetGpuInstanceProfileInfoV", device, number, &info) != kSuccess) continue;
    profiles.push_back(
        {.info = info,
         .placements =
             list_of<Placement>(driver, "nvmlDeviceGetGpuInstancePossiblePlacements_v2", device, info.id)
                 .value_or(std::vector<Placement>())});
  }
  return profiles;
}

// Requires: the card is in MIG mode.
Result<std::vector<Found>> find_instances(const Driver& driver, Device device,
                                          std::span<const Profile> profiles) {
  if (profiles.empty()) return fail(ErrorCode::kSystem, "the driver names no MIG profiles");
  std::vector<Found> all;
  for (const Profile& profile : profiles) {
    std::string name = format::lower_case(profile.info.name.data());
    if (name.starts_with("mig ")) name.erase(0, 4);
    const auto handles = list_of<GpuInstance>(driver, "nvmlDeviceGetGpuInstances", device, profile.info.id);
    MUSTER_TRY(handles);
    for (GpuInstance handle : *handles) {
      Found& found = all.emplace_back(Found{.handle = handle, .profile = name});
      MUSTER_TRY(driver.must("nvmlGpuInstanceGetInfo", handle, &found.info));
    }
  }
  return all;
}

std::vector<ComputeProfileInfo> compute_profiles_of(const Driver& driver, GpuInstance instance) {
  std::vector<ComputeProfileInfo> profiles;
  for (unsigned number = 0; number < kComputeProfiles; ++number) {
    ComputeProfileInfo info;
    if (driver.call("nvmlGpuInstanceGetComputeInstanceProfileInfo", instance, number, kSharedEngines,
                    &info) == kSuccess)
      profiles.push_back(info);
  }
  return profiles;
}

// Each compute instance's UUID, with the id of the GPU instance that it is in.
std::vector<std::pair<std::string, unsigned>> parts_of(const Driver& driver, Device device) {
  std::vector<std::pair<std::string, unsigned>> parts;
  unsigned slots = 0;
  if (driver.call("nvmlDeviceGetMaxMigDeviceCount", device, &slots) != kSuccess) return parts;
  for (unsigned slot = 0; slot < slots; ++slot) {
    Device part = nullptr;
    unsigned id = 0;
    Text uuid{};
    if (driver.call("nvmlDeviceGetMigDeviceHandleByIndex", device, slot, &part) == kSuccess &&
        driver.call("nvmlDeviceGetGpuInstanceId", part, &id) == kSuccess &&
        driver.call("nvmlDeviceGetUUID", part, uuid.data(), static_cast<unsigned>(uuid.size())) == kSuccess)
      parts.emplace_back(uuid.data(), id);
  }
  return parts;
}

// Empty if the instance has no compute instance, and so is of no use to CUDA.
std::string uuid_of(const Driver& driver, Device device, unsigned instance_id) {
  for (const auto& [uuid, id] : parts_of(driver, device)) {
    if (id == instance_id) return uuid;
  }
  return "";
}

Result<> destroy(const Driver& driver, GpuInstance instance) {
  for (const ComputeProfileInfo& profile : compute_profiles_of(driver, instance)) {
    const auto computes =
        list_of<ComputeInstance>(driver, "nvmlGpuInstanceGetComputeInstances", instance, profile.id);
    MUSTER_TRY(computes);
    for (ComputeInstance compute : *computes) MUSTER_TRY(driver.must("nvmlComputeInstanceDestroy", compute));
  }
  return driver.must("nvmlGpuInstanceDestroy", instance);
}

Result<Device> device_named(const Driver* driver, const std::string& uuid) {
  for (std::size_t index = 0; driver != nullptr && index < driver->uuids.size(); ++index) {
    if (driver->uuids[index] == uuid && driver->devices[index] != nullptr) return driver->devices[index];
  }
  return fail(ErrorCode::kNotFound, "there is no card " + uuid);
}

}  // namespace

Result<bool> mig_mode_of(const Driver& driver, Device device) {
  unsigned present = 0;
  unsigned pending = 0;
  if (driver.call("nvmlDeviceGetMigMode", device, &present, &pending) == kNotSupported) return false;
  MUSTER_TRY(driver.must("nvmlDeviceGetMigMode", device, &present, &pending));
  return present != 0;
}

Result<std::vector<MigInstance>> instances_on(const Driver& driver, Device device) {
  const std::vector<Profile> profiles = profiles_of(driver, device);
  // An A30 has four slices, each of which we count as two.
  unsigned slices = 1;
  for (const Profile& profile : profiles) {
    for (const Placement placement : profile.placements)
      slices = std::max(slices, placement.start + placement.size);
  }
  const unsigned scale = std::max(kMigSlices / slices, 1U);
  const Result<std::vector<Found>> all = find_instances(driver, device, profiles);
  MUSTER_TRY(all);
  std::vector<MigInstance> instances;
  for (const Found& found : *all) {
    instances.push_back({.profile = found.profile,
                         .start = static_cast<int>(found.info.placement.start * scale),
                         .slices = static_cast<int>(found.info.placement.size * scale),
                         .uuid = uuid_of(driver, device, found.info.id)});
  }
  std::ranges::sort(instances, {}, &MigInstance::start);
  return instances;
}

}  // namespace nvml

Result<int> Nvml::instance_id(const std::string& card, const std::string& uuid) const {
  const Result<nvml::Device> device = nvml::device_named(driver_.get(), card);
  MUSTER_TRY(device);
  for (const auto& [its_uuid, id] : nvml::parts_of(*driver_, *device)) {
    if (its_uuid == uuid) return static_cast<int>(id);
  }
  return fail(ErrorCode::kNotFound, "the driver does not list " + uuid);
}

bool Nvml::is_in_mig_mode(const std::string& card) const {
  const Result<nvml::Device> device = nvml::device_named(driver_.get(), card);
  return device && nvml::mig_mode_of(*driver_, *device).value_or(false);
}

Result<> Nvml::set_mig_mode(const std::string& card, bool on) const {
  const Result<nvml::Device> device = nvml::device_named(driver_.get(), card);
  MUSTER_TRY(device);
  const Result<bool> is_on = nvml::mig_mode_of(*driver_, *device);
  MUSTER_TRY(is_on);
  if (*is_on == on) return {};
  int activation = nvml::kSuccess;
  MUSTER_TRY(driver_->must("nvmlDeviceSetMigMode", *device, on ? 1U : 0U, &activation));
  if (activation == nvml::kSuccess) return {};
  // Or the change would stay pending, and surprise everyone at the next reset.
  int undone = nvml::kSuccess;
  if (on) std::ignore = driver_->call("nvmlDeviceSetMigMode", *device, 0U, &undone);
  return fail(ErrorCode::kSystem, "its MIG mode did not change: " + driver_->explain(activation));
}

Result<std::string> Nvml::make_instance(const std::string& card, const MigInstance& instance) const {
  const Result<nvml::Device> device = nvml::device_named(driver_.get(), card);
  MUSTER_TRY(device);
  // By its shape, since the sizes in NVIDIA's names follow no exact rule. Plain profiles come first.
  const nvml::Placement placement{.start = static_cast<unsigned>(instance.start),
                                  .size = static_cast<unsigned>(instance.slices)};
  const std::vector<nvml::Profile> profiles = nvml::profiles_of(*driver_, *device);
  const auto profile = std::ranges::find_if(profiles, [&](const nvml::Profile& each) {
    return instance.profile.starts_with(fmt::format("{}g.", each.info.compute_slices)) &&
           std::ranges::count(each.placements, placement) > 0;
  });
  if (profile == profiles.end()) return fail(ErrorCode::kConflict, "the card has no such profile");

  nvml::GpuInstance made = nullptr;
  if (const Result<> begun = driver_->must("nvmlDeviceCreateGpuInstanceWithPlacement", *device,
                                           profile->info.id, &placement, &made);
      !begun)
    return fail(ErrorCode::kConflict, begun.error().message);
  const std::vector<nvml::ComputeProfileInfo> computes = nvml::compute_profiles_of(*driver_, made);
  const auto whole =
      std::ranges::find(computes, profile->info.compute_slices, &nvml::ComputeProfileInfo::compute_slices);
  if (whole == computes.end()) return fail(ErrorCode::kSystem, "no compute profile fills it");
  nvml::ComputeInstance compute = nullptr;
  MUSTER_TRY(driver_->must("nvmlGpuInstanceCreateComputeInstance", made, whole->id, &compute));
  nvml::InstanceInfo info;
  MUSTER_TRY(driver_->must("nvmlGpuInstanceGetInfo", made, &info));
  std::string uuid = nvml::uuid_of(*driver_, *device, info.id);
  if (uuid.empty()) return fail(ErrorCode::kSystem, "the driver does not list it");
  return uuid;
}

Result<> Nvml::remove_instance(const std::string& card, int start) const {
  const Result<nvml::Device> device = nvml::device_named(driver_.get(), card);
  MUSTER_TRY(device);
  const Result<bool> is_on = nvml::mig_mode_of(*driver_, *device);
  MUSTER_TRY(is_on);
  if (!*is_on) return {};
  const auto all = nvml::find_instances(*driver_, *device, nvml::profiles_of(*driver_, *device));
  MUSTER_TRY(all);
  for (const nvml::Found& found : *all) {
    if (static_cast<int>(found.info.placement.start) == start)
      MUSTER_TRY(nvml::destroy(*driver_, found.handle));
  }
  return {};
}

}  // namespace muster::agent
