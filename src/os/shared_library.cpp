#include "os/shared_library.h"

#include <dlfcn.h>

namespace muster::os {

Result<SharedLibrary> SharedLibrary::load(const char* name) {
  void* handle = ::dlopen(name, RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) return fail(ErrorCode::kNotFound, ::dlerror());
  return SharedLibrary(handle);
}

void* SharedLibrary::address_of(const char* name) const { return ::dlsym(handle_, name); }

}  // namespace muster::os
