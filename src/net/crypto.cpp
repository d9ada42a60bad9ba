#include "net/crypto.h"

#include <array>
#include <memory>

#include "net/openssl.h"
#include "os/random.h"

namespace muster::net {
namespace {

struct Free {
  void operator()(EVP_PKEY* key) const { EVP_PKEY_free(key); }
  void operator()(X509* certificate) const { X509_free(certificate); }
  void operator()(BIO* memory) const { BIO_free(memory); }
};
template <class T>
using Owned = std::unique_ptr<T, Free>;

using Digest = std::array<unsigned char, 32>;

const unsigned char* unsigned_data(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}

std::string digest_text(const Digest& digest) {
  return os::to_hex({reinterpret_cast<const char*>(digest.data()), digest.size()});
}

std::string contents(BIO* memory) {
  char* data = nullptr;
  const long size = BIO_get_mem_data(memory, &data);
  return {data, static_cast<std::size_t>(size)};
}

bool describe_and_sign(X509* certificate, EVP_PKEY* key) {
  constexpr long kDay = 24L * 3600;
  X509_NAME* name = X509_get_subject_name(certificate);
  return X509_set_version(certificate, X509_VERSION_3) == 1 &&
         ASN1_INTEGER_set(X509_get_serialNumber(certificate), 1) == 1 &&
         X509_gmtime_adj(X509_getm_notBefore(certificate), -kDay) != nullptr &&
         X509_gmtime_adj(X509_getm_notAfter(certificate), kDay * 365 * 20) != nullptr &&
         X509_NAME_add_entry_by_txt(name, "CN", MBSTRING_ASC, unsigned_data("muster"), -1, -1, 0) == 1 &&
         X509_set_issuer_name(certificate, name) == 1 && X509_set_pubkey(certificate, key) == 1 &&
         X509_sign(certificate, key, EVP_sha256()) > 0;
}

}  // namespace

std::string sha256(std::string_view bytes) {
  Digest digest{};
  invariant(EVP_Digest(bytes.data(), bytes.size(), digest.data(), nullptr, EVP_sha256(), nullptr) == 1,
            "SHA-256 works");
  return digest_text(digest);
}

std::string hmac_sha256(std::string_view key, std::string_view bytes) {
  Digest digest{};
  invariant(HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()), unsigned_data(bytes), bytes.size(),
                 digest.data(), nullptr) != nullptr,
            "HMAC works");
  return digest_text(digest);
}

bool same_secret(std::string_view a, std::string_view b) {
  return a.size() == b.size() && CRYPTO_memcmp(a.data(), b.data(), a.size()) == 0;
}

Result<Certificate> make_certificate() {
  const Owned<EVP_PKEY> key(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"));
  const Owned<X509> certificate(X509_new());
  const Owned<BIO> pem(BIO_new(BIO_s_mem()));
  const Owned<BIO> key_pem(BIO_new(BIO_s_mem()));
  if (!key || !certificate || !pem || !key_pem || !describe_and_sign(certificate.get(), key.get()) ||
      PEM_write_bio_X509(pem.get(), certificate.get()) != 1 ||
      PEM_write_bio_PrivateKey(key_pem.get(), key.get(), nullptr, nullptr, 0, nullptr, nullptr) != 1) {
    return fail(ErrorCode::kSystem, "OpenSSL could not make a P-256 certificate", "check its configuration");
  }
  return Certificate{.pem = contents(pem.get()), .key_pem = contents(key_pem.get())};
}

std::string pin_of(const x509_st* certificate) {
  unsigned char* der = nullptr;
  const int size = certificate == nullptr ? 0 : i2d_X509_PUBKEY(X509_get_X509_PUBKEY(certificate), &der);
  std::string pin =
      size <= 0 ? "" : sha256({reinterpret_cast<const char*>(der), static_cast<std::size_t>(size)});
  OPENSSL_free(der);
  return pin;
}

std::string pin_of(const Certificate& certificate) {
  const Owned<BIO> pem(BIO_new_mem_buf(certificate.pem.data(), static_cast<int>(certificate.pem.size())));
  const Owned<X509> parsed(PEM_read_bio_X509(pem.get(), nullptr, nullptr, nullptr));
  return pin_of(parsed.get());
}

}  // namespace muster::net
