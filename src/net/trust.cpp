#include "net/trust.h"

#include "net/openssl_owned.h"

namespace muster::net {
namespace {

Result<> add_authorities(SSL_CTX* context, const std::string& pem) {
  if (pem.empty() && SSL_CTX_set_default_verify_paths(context) == 1) return {};
  const Owned<BIO> bundle = reader_of(pem);
  int count = 0;
  while (const Owned<X509> authority{PEM_read_bio_X509(bundle.get(), nullptr, nullptr, nullptr)})
    count += X509_STORE_add_cert(SSL_CTX_get_cert_store(context), authority.get());
  ERR_clear_error();
  if (count == 0) return fail(ErrorCode::kInvalid, "the certificate authority is not one in PEM");
  return {};
}

}  // namespace

Result<std::shared_ptr<const Trust>> Trust::make(const Terms& terms) {
  auto trust = std::make_shared<Trust>();
  trust->context_ = Owned<SSL_CTX>(SSL_CTX_new(TLS_client_method()));
  trust->server_name_ = terms.server_name;
  SSL_CTX* context = trust->context_.get();
  if (context == nullptr) return fail(ErrorCode::kSystem, "OpenSSL could not be set up");
  SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  if (!terms.own.pem.empty() || !terms.own.key_pem.empty()) MUSTER_TRY(use_certificate(context, terms.own));
  if (terms.checks_nothing) return trust;
  MUSTER_TRY(add_authorities(context, terms.authorities));
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nullptr);
  // As for kubectl, an authority that is named need not be a root.
  X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context), X509_V_FLAG_PARTIAL_CHAIN);
  return trust;
}

SSL_CTX* Trust::share_context() const {
  SSL_CTX_up_ref(context_.get());
  return context_.get();
}

void Trust::prepare(SSL* connection) const {
  const bool is_an_address =
      X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(connection), server_name_.c_str()) == 1;
  if (is_an_address) return;
  SSL_set1_host(connection, server_name_.c_str());
  SSL_set_tlsext_host_name(connection, server_name_.c_str());
}

std::string Trust::objection_to(const SSL* connection) {
  const long verdict = SSL_get_verify_result(connection);
  return verdict == X509_V_OK || SSL_get_verify_mode(connection) == SSL_VERIFY_NONE
             ? ""
             : X509_verify_cert_error_string(verdict);
}

}  // namespace muster::net
