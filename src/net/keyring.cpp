#include "net/keyring.h"

#include <utility>

#include "net/openssl_owned.h"

namespace muster::net {
namespace {

constexpr std::string_view kPinDomain = ".pin.invalid";

Result<Owned<SSL_CTX>> context_for(const Certificate& certificate) {
  Owned<SSL_CTX> context(SSL_CTX_new(TLS_server_method()));
  MUSTER_TRY(use_certificate(context.get(), certificate));
  return context;
}

std::string_view extension_of(SSL* connection, unsigned type) {
  const unsigned char* bytes = nullptr;
  std::size_t size = 0;
  if (SSL_client_hello_get0_ext(connection, type, &bytes, &size) != 1) return {};
  return {reinterpret_cast<const char*>(bytes), size};
}

}  // namespace

Result<> use_certificate(SSL_CTX* context, const Certificate& certificate) {
  const auto refusal = [](const char* why) {
    ERR_clear_error();
    return fail(ErrorCode::kInvalid, why);
  };
  const Owned<BIO> chain = reader_of(certificate.pem);
  const auto next = [&] { return Owned<X509>(PEM_read_bio_X509(chain.get(), nullptr, nullptr, nullptr)); };
  if (const Owned<X509> own = next();
      context == nullptr || !own || SSL_CTX_use_certificate(context, own.get()) != 1)
    return refusal("the certificate is not one in PEM, or is too weak");
  while (const Owned<X509> issuer = next()) SSL_CTX_add1_chain_cert(context, issuer.get());

  char no_password = '\0';  // Or it would ask for one on the terminal.
  const Owned<EVP_PKEY> key(
      PEM_read_bio_PrivateKey(reader_of(certificate.key_pem).get(), nullptr, nullptr, &no_password));
  if (!key) return refusal("the key is not one in PEM, or has a password");
  if (SSL_CTX_use_PrivateKey(context, key.get()) != 1 || SSL_CTX_check_private_key(context) != 1)
    return refusal("the key is not the certificate's");
  ERR_clear_error();  // The chain has ended in one.
  return {};
}

struct Keyring::State {
  [[nodiscard]] SSL_CTX* choose(SSL* connection) const {
    const std::string_view name = extension_of(connection, TLSEXT_TYPE_server_name);
    for (const auto& [its_name, context] : pinned) {
      if (name.ends_with(its_name)) return context.get();
    }
    // An earlier muster says neither, where a browser or curl says at least one.
    const bool is_foreign =
        name.empty() ? !extension_of(connection, TLSEXT_TYPE_application_layer_protocol_negotiation).empty()
                     : !name.ends_with(kPinDomain);
    return is_foreign && site ? site.get() : pinned.front().second.get();
  }

  std::vector<std::pair<std::string, Owned<SSL_CTX>>> pinned;
  Owned<SSL_CTX> site;
};

Keyring::Keyring() : state_(std::make_unique<State>()) {}
Keyring::~Keyring() = default;

Result<> Keyring::load(const std::vector<Certificate>& pinned, const std::optional<Certificate>& site) {
  State loaded;
  for (const Certificate& certificate : pinned) {
    Result<Owned<SSL_CTX>> context = context_for(certificate);
    MUSTER_TRY(context);
    loaded.pinned.emplace_back(server_name_for(pin_of(certificate)), std::move(*context));
  }
  if (site) {
    Result<Owned<SSL_CTX>> context = context_for(*site);
    MUSTER_TRY(context);
    loaded.site = std::move(*context);
  }
  *state_ = std::move(loaded);
  return {};
}

void Keyring::serve(ssl_ctx_st* context) const {
  const auto on_hello = [](SSL* connection, int*, void* state) {
    SSL_set_SSL_CTX(connection, static_cast<const State*>(state)->choose(connection));
    return SSL_CLIENT_HELLO_SUCCESS;
  };
  SSL_CTX_set_client_hello_cb(context, on_hello, state_.get());
}

std::string Keyring::server_name_for(std::string_view pin) {
  constexpr std::size_t kDigits = 32;  // A label has up to 63.
  return std::string(pin.substr(0, kDigits)).append(kPinDomain);
}

}  // namespace muster::net
