#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "net/crypto.h"
#include "net/openssl.h"

// OpenSSL's objects, with owners.
namespace muster::net {

struct Free {
  void operator()(BIGNUM* number) const { BN_free(number); }
  void operator()(BIO* memory) const { BIO_free(memory); }
  void operator()(EVP_CIPHER_CTX* cipher) const { EVP_CIPHER_CTX_free(cipher); }
  void operator()(EVP_PKEY* key) const { EVP_PKEY_free(key); }
  void operator()(EVP_PKEY_CTX* context) const { EVP_PKEY_CTX_free(context); }
  void operator()(OSSL_PARAM* parameters) const { OSSL_PARAM_free(parameters); }
  void operator()(OSSL_PARAM_BLD* builder) const { OSSL_PARAM_BLD_free(builder); }
  void operator()(SSL_CTX* context) const { SSL_CTX_free(context); }
  void operator()(X509* certificate) const { X509_free(certificate); }
};
template <class T>
using Owned = std::unique_ptr<T, Free>;

[[nodiscard]] inline const unsigned char* unsigned_data(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}

// The bytes must outlive it.
[[nodiscard]] inline Owned<BIO> reader_of(std::string_view bytes) {
  return Owned<BIO>(BIO_new_mem_buf(bytes.data(), static_cast<int>(bytes.size())));
}

[[nodiscard]] inline std::string contents(BIO* memory) {
  char* data = nullptr;
  const long size = BIO_get_mem_data(memory, &data);
  return {data, static_cast<std::size_t>(size)};
}

// With its chain and its key.
[[nodiscard]] Result<> use_certificate(SSL_CTX* context, const Certificate& certificate);

}  // namespace muster::net
