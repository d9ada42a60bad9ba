#pragma once

#include <string>

#include "model/error.h"

namespace muster::os {

// A library that is loaded only where it is needed, and stays for the life of the process.
class SharedLibrary {
 public:
  [[nodiscard]] static Result<SharedLibrary> load(const char* name);

  // Null if the library has no such function.
  template <class Function>
  [[nodiscard]] Function* find(const char* name) const {
    return reinterpret_cast<Function*>(address_of(name));
  }

  [[nodiscard]] std::string folder() const;

 private:
  explicit SharedLibrary(void* handle) : handle_(handle) {}
  [[nodiscard]] void* address_of(const char* name) const;

  void* handle_;
};

}  // namespace muster::os
