#include "disk.h"

#include <sqlite3.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "timeline.h"

namespace muster::testing {
namespace {

Disk* disk = nullptr;

struct Handle : sqlite3_file {
  Disk::File* file;
};

Disk::File& file_of(sqlite3_file* handle) { return *static_cast<Handle*>(handle)->file; }

bool is_dead_by_now() {
  if (disk->operations_left > 0) --*disk->operations_left;
  return disk->operations_left == 0;
}

int change(sqlite3_file* handle, Disk::Write write) {
  if (is_dead_by_now()) return SQLITE_IOERR;
  if (disk->is_full && write.bytes) return SQLITE_FULL;
  write.apply_to(file_of(handle).visible);
  file_of(handle).unsynced.push_back(std::move(write));
  return SQLITE_OK;
}

int read(sqlite3_file* handle, void* into, int count, sqlite3_int64 offset) {
  const std::string_view all = file_of(handle).visible;
  const std::string_view part = all.substr(std::min<std::size_t>(offset, all.size()), count);
  std::memset(into, 0, count);
  part.copy(static_cast<char*>(into), part.size());
  return std::ssize(part) == count ? SQLITE_OK : SQLITE_IOERR_SHORT_READ;
}

int sync(sqlite3_file* handle, int) {
  if (is_dead_by_now()) return SQLITE_IOERR;
  Disk::File& file = file_of(handle);
  for (const Disk::Write& write : std::exchange(file.unsynced, {})) write.apply_to(file.synced);
  return SQLITE_OK;
}

int map_shared(sqlite3_file* handle, int region, int size, int extends, void volatile** address) {
  std::deque<std::string>& regions = file_of(handle).shared_memory;
  while (extends != 0 && std::ssize(regions) <= region) regions.emplace_back(size, '\0');
  *address = region < std::ssize(regions) ? regions[region].data() : nullptr;
  return SQLITE_OK;
}

// No statement outlasts an event, so no lock is ever contended.
constexpr sqlite3_io_methods kMethods{
    .iVersion = 2,
    .xClose = [](sqlite3_file*) { return SQLITE_OK; },
    .xRead = read,
    .xWrite =
        [](sqlite3_file* handle, const void* bytes, int count, sqlite3_int64 offset) {
          return change(handle,
                        {.offset = offset, .bytes = std::string(static_cast<const char*>(bytes), count)});
        },
    .xTruncate = [](sqlite3_file* handle, sqlite3_int64 size) { return change(handle, {.offset = size}); },
    .xSync = sync,
    .xFileSize =
        [](sqlite3_file* handle, sqlite3_int64* size) {
          *size = std::ssize(file_of(handle).visible);
          return SQLITE_OK;
        },
    .xLock = [](sqlite3_file*, int) { return SQLITE_OK; },
    .xUnlock = [](sqlite3_file*, int) { return SQLITE_OK; },
    .xCheckReservedLock = [](sqlite3_file*, int* is_locked) { return *is_locked = SQLITE_OK; },
    .xFileControl = [](sqlite3_file*, int, void*) { return SQLITE_NOTFOUND; },
    .xSectorSize = [](sqlite3_file*) { return 4096; },
    .xDeviceCharacteristics = [](sqlite3_file*) { return SQLITE_IOCAP_POWERSAFE_OVERWRITE; },
    .xShmMap = map_shared,
    .xShmLock = [](sqlite3_file*, int, int, int) { return SQLITE_OK; },
    .xShmBarrier = [](sqlite3_file*) {},
    .xShmUnmap = [](sqlite3_file*, int) { return SQLITE_OK; }};

sqlite3_vfs make_file_system() {
  sqlite3_vfs system = *sqlite3_vfs_find("unix");
  system.zName = "disk";
  system.szOsFile = sizeof(Handle);
  system.xOpen = [](sqlite3_vfs*, const char* name, sqlite3_file* handle, int flags, int* granted) {
    handle->pMethods = &kMethods;
    static_cast<Handle*>(handle)->file =
        &disk->files[name == nullptr ? std::to_string(disk->files.size()) : name];
    if (granted != nullptr) *granted = flags;
    return SQLITE_OK;
  };
  system.xDelete = [](sqlite3_vfs*, const char* name, int) {
    if (is_dead_by_now()) return SQLITE_IOERR;
    disk->files[name] = {};
    return SQLITE_OK;
  };
  system.xAccess = [](sqlite3_vfs*, const char* name, int, int* exists) {
    *exists = disk->files[name].visible.empty() ? 0 : 1;
    return SQLITE_OK;
  };
  return system;
}

sqlite3_vfs& file_system() {
  static sqlite3_vfs system = make_file_system();
  return system;
}

}  // namespace

void Disk::Write::apply_to(std::string& text) const {
  text.resize(bytes ? std::max(text.size(), offset + bytes->size()) : offset);
  if (bytes) text.replace(offset, bytes->size(), *bytes);
}

Disk::Disk() {
  disk = this;
  sqlite3_vfs_register(&file_system(), 1);
}

Disk::~Disk() {
  sqlite3_vfs_unregister(&file_system());
  disk = nullptr;
}

void Disk::restart(bool lost_power) {
  operations_left.reset();
  is_full = false;
  for (auto& [name, file] : files) {
    file.shared_memory.clear();
    if (!lost_power) continue;
    for (const Write& write : std::exchange(file.unsynced, {})) {
      if (Timeline::get().one_in(2)) {
        write.apply_to(file.synced);
      } else {
        ++writes_lost;
      }
    }
    file.visible = file.synced;
  }
}

}  // namespace muster::testing
