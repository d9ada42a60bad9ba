#include "net/openssl.h"

#include "os/shared_library.h"

namespace muster::net {

void* openssl_address(const char* name) {
  static_assert(OPENSSL_SHLIB_VERSION == 3);
  // It brings libcrypto with it.
  static const Result<os::SharedLibrary> kLibrary = os::SharedLibrary::load("libssl.so.3");
  void* address = kLibrary ? kLibrary->find<void>(name) : nullptr;
  invariant(address != nullptr, "OpenSSL 3 is installed, as libssl.so.3");
  return address;
}

}  // namespace muster::net
