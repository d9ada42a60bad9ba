#pragma once

// All of OpenSSL's headers that Asio includes, since the names below must be declared before they are macros.
#include <openssl/conf.h>
#include <openssl/dh.h>
#include <openssl/engine.h>
#include <openssl/err.h>
#include <openssl/hmac.h>
#include <openssl/pem.h>
#include <openssl/rsa.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

// OpenSSL, loaded at its first use: most commands talk to a local socket, and loading it would be more than
// half of their time. It is not linked, so a function that is missing from this list is an error when
// linking.
namespace muster::net {

[[nodiscard]] void* openssl_address(const char* name);

// Each mention has a lambda of its own, and so looks its function up once.
template <class Function, class Name>
Function* openssl_function(Name name) {
  static auto* const kFunction = reinterpret_cast<Function*>(openssl_address(name()));
  return kFunction;
}

}  // namespace muster::net

#define MUSTER_OPENSSL(name) muster::net::openssl_function<decltype(::name)>([] { return #name; })

// NOLINTBEGIN(readability-identifier-naming)
#define ASN1_INTEGER_set MUSTER_OPENSSL(ASN1_INTEGER_set)
#define BIO_ctrl MUSTER_OPENSSL(BIO_ctrl)
#define BIO_ctrl_pending MUSTER_OPENSSL(BIO_ctrl_pending)
#define BIO_free MUSTER_OPENSSL(BIO_free)
#define BIO_new MUSTER_OPENSSL(BIO_new)
#define BIO_new_bio_pair MUSTER_OPENSSL(BIO_new_bio_pair)
#define BIO_new_mem_buf MUSTER_OPENSSL(BIO_new_mem_buf)
#define BIO_read MUSTER_OPENSSL(BIO_read)
#define BIO_s_mem MUSTER_OPENSSL(BIO_s_mem)
#define BIO_write MUSTER_OPENSSL(BIO_write)
#define CRYPTO_free MUSTER_OPENSSL(CRYPTO_free)
#define CRYPTO_memcmp MUSTER_OPENSSL(CRYPTO_memcmp)
#define ERR_clear_error MUSTER_OPENSSL(ERR_clear_error)
#define ERR_get_error MUSTER_OPENSSL(ERR_get_error)
#define ERR_lib_error_string MUSTER_OPENSSL(ERR_lib_error_string)
#define ERR_peek_error MUSTER_OPENSSL(ERR_peek_error)
#define ERR_peek_last_error MUSTER_OPENSSL(ERR_peek_last_error)
#define ERR_reason_error_string MUSTER_OPENSSL(ERR_reason_error_string)
#define EVP_Digest MUSTER_OPENSSL(EVP_Digest)
#define EVP_PKEY_Q_keygen MUSTER_OPENSSL(EVP_PKEY_Q_keygen)
#define EVP_PKEY_free MUSTER_OPENSSL(EVP_PKEY_free)
#define EVP_sha256 MUSTER_OPENSSL(EVP_sha256)
#define HMAC MUSTER_OPENSSL(HMAC)
#define PEM_read_bio_PrivateKey MUSTER_OPENSSL(PEM_read_bio_PrivateKey)
#define PEM_read_bio_X509 MUSTER_OPENSSL(PEM_read_bio_X509)
#define PEM_read_bio_X509_AUX MUSTER_OPENSSL(PEM_read_bio_X509_AUX)
#define PEM_write_bio_PrivateKey MUSTER_OPENSSL(PEM_write_bio_PrivateKey)
#define PEM_write_bio_X509 MUSTER_OPENSSL(PEM_write_bio_X509)
#define SSL_CTX_ctrl MUSTER_OPENSSL(SSL_CTX_ctrl)
#define SSL_CTX_free MUSTER_OPENSSL(SSL_CTX_free)
#define SSL_CTX_get_default_passwd_cb MUSTER_OPENSSL(SSL_CTX_get_default_passwd_cb)
#define SSL_CTX_get_default_passwd_cb_userdata MUSTER_OPENSSL(SSL_CTX_get_default_passwd_cb_userdata)
#define SSL_CTX_get_ex_data MUSTER_OPENSSL(SSL_CTX_get_ex_data)
#define SSL_CTX_new MUSTER_OPENSSL(SSL_CTX_new)
#define SSL_CTX_set_default_passwd_cb_userdata MUSTER_OPENSSL(SSL_CTX_set_default_passwd_cb_userdata)
#define SSL_CTX_set_ex_data MUSTER_OPENSSL(SSL_CTX_set_ex_data)
#define SSL_CTX_set_num_tickets MUSTER_OPENSSL(SSL_CTX_set_num_tickets)
#define SSL_CTX_set_options MUSTER_OPENSSL(SSL_CTX_set_options)
#define SSL_CTX_use_PrivateKey MUSTER_OPENSSL(SSL_CTX_use_PrivateKey)
#define SSL_CTX_use_certificate MUSTER_OPENSSL(SSL_CTX_use_certificate)
#define SSL_CTX_use_certificate_ASN1 MUSTER_OPENSSL(SSL_CTX_use_certificate_ASN1)
#define SSL_accept MUSTER_OPENSSL(SSL_accept)
#define SSL_connect MUSTER_OPENSSL(SSL_connect)
#define SSL_ctrl MUSTER_OPENSSL(SSL_ctrl)
#define SSL_free MUSTER_OPENSSL(SSL_free)
#define SSL_get0_peer_certificate MUSTER_OPENSSL(SSL_get0_peer_certificate)
#define SSL_get_error MUSTER_OPENSSL(SSL_get_error)
#define SSL_get_ex_data MUSTER_OPENSSL(SSL_get_ex_data)
#define SSL_get_shutdown MUSTER_OPENSSL(SSL_get_shutdown)
#define SSL_new MUSTER_OPENSSL(SSL_new)
#define SSL_read MUSTER_OPENSSL(SSL_read)
#define SSL_set_bio MUSTER_OPENSSL(SSL_set_bio)
#define SSL_set_ex_data MUSTER_OPENSSL(SSL_set_ex_data)
#define SSL_write MUSTER_OPENSSL(SSL_write)
#define TLS_client_method MUSTER_OPENSSL(TLS_client_method)
#define TLS_method MUSTER_OPENSSL(TLS_method)
#define TLS_server_method MUSTER_OPENSSL(TLS_server_method)
#define X509_NAME_add_entry_by_txt MUSTER_OPENSSL(X509_NAME_add_entry_by_txt)
#define X509_free MUSTER_OPENSSL(X509_free)
#define X509_get_X509_PUBKEY MUSTER_OPENSSL(X509_get_X509_PUBKEY)
#define X509_get_serialNumber MUSTER_OPENSSL(X509_get_serialNumber)
#define X509_get_subject_name MUSTER_OPENSSL(X509_get_subject_name)
#define X509_getm_notAfter MUSTER_OPENSSL(X509_getm_notAfter)
#define X509_getm_notBefore MUSTER_OPENSSL(X509_getm_notBefore)
#define X509_gmtime_adj MUSTER_OPENSSL(X509_gmtime_adj)
#define X509_new MUSTER_OPENSSL(X509_new)
#define X509_set_issuer_name MUSTER_OPENSSL(X509_set_issuer_name)
#define X509_set_pubkey MUSTER_OPENSSL(X509_set_pubkey)
#define X509_set_version MUSTER_OPENSSL(X509_set_version)
#define X509_sign MUSTER_OPENSSL(X509_sign)
#define d2i_PrivateKey_bio MUSTER_OPENSSL(d2i_PrivateKey_bio)
#define i2d_X509_PUBKEY MUSTER_OPENSSL(i2d_X509_PUBKEY)
// NOLINTEND(readability-identifier-naming)
