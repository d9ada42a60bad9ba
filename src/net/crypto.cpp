#include "net/crypto.h"

#include <array>

#include "net/openssl_owned.h"
#include "os/hex.h"
#include "os/random.h"

namespace muster::net {
namespace {

using Digest = std::array<unsigned char, 32>;

std::string digest_text(const Digest& digest) {
  return os::to_hex({reinterpret_cast<const char*>(digest.data()), digest.size()});
}

constexpr int kNonceBytes = 12;
constexpr int kTagBytes = 16;

// Encrypts or decrypts `text` where it is. The tag is written, or checked.
bool run_gcm(bool encrypts, std::string_view key, std::string_view nonce, std::string_view label,
             std::string& text, std::string& tag) {
  const Owned<EVP_CIPHER_CTX> cipher(EVP_CIPHER_CTX_new());
  const std::string key_bytes = os::from_hex(sha256(key));
  auto* data = reinterpret_cast<unsigned char*>(text.data());
  int size = 0;
  return cipher &&
         EVP_CipherInit_ex(cipher.get(), EVP_aes_256_gcm(), nullptr, unsigned_data(key_bytes),
                           unsigned_data(nonce), encrypts ? 1 : 0) == 1 &&
         EVP_CipherUpdate(cipher.get(), nullptr, &size, unsigned_data(label),
                          static_cast<int>(label.size())) == 1 &&
         EVP_CipherUpdate(cipher.get(), data, &size, data, static_cast<int>(text.size())) == 1 &&
         (encrypts || EVP_CIPHER_CTX_ctrl(cipher.get(), EVP_CTRL_GCM_SET_TAG, kTagBytes, tag.data()) == 1) &&
         EVP_CipherFinal_ex(cipher.get(), data, &size) == 1 &&
         (!encrypts || EVP_CIPHER_CTX_ctrl(cipher.get(), EVP_CTRL_GCM_GET_TAG, kTagBytes, tag.data()) == 1);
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

std::string seal(std::string_view key, std::string_view label, std::string text) {
  const std::string nonce = os::from_hex(os::random_hex(kNonceBytes));
  std::string tag(kTagBytes, '\0');
  invariant(run_gcm(true, key, nonce, label, text, tag), "AES-GCM works");
  return os::to_hex(nonce + tag + text);
}

std::optional<std::string> unseal(std::string_view key, std::string_view label, std::string_view sealed) {
  const std::string bytes = os::from_hex(sealed);
  if (bytes.size() < kNonceBytes + kTagBytes) return std::nullopt;
  std::string tag = bytes.substr(kNonceBytes, kTagBytes);
  std::string text = bytes.substr(kNonceBytes + kTagBytes);
  return run_gcm(false, key, bytes, label, text, tag) ? std::optional(std::move(text)) : std::nullopt;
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
  const Owned<BIO> pem = reader_of(certificate.pem);
  const Owned<X509> parsed(PEM_read_bio_X509(pem.get(), nullptr, nullptr, nullptr));
  return pin_of(parsed.get());
}

}  // namespace muster::net
