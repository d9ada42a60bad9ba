#include "os/shared_library.h"

#include <dlfcn.h>
#include <link.h>

namespace muster::os {

Result<SharedLibrary> SharedLibrary::load(const char* name) {
  void* handle = ::dlopen(name, RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) return fail(ErrorCode::kNotFound, ::dlerror());
  return SharedLibrary(handle);
}

std::string SharedLibrary::folder() const {
  const link_map* loaded = nullptr;
  if (::dlinfo(handle_, RTLD_DI_LINKMAP, static_cast<void*>(&loaded)) != 0) return "";
  const std::string path = loaded->l_name;
  return path.substr(0, path.rfind('/'));
}

void* SharedLibrary::address_of(const char* name) const { return ::dlsym(handle_, name); }

}  // namespace muster::os
