#pragma once

// All of OpenSSL's headers that Asio and cpp-jwt include, since the names below must be declared before they
// are macros.
#include <openssl/buffer.h>
#include <openssl/conf.h>
#include <openssl/dh.h>
#include <openssl/ecdsa.h>
#include <openssl/engine.h>
#include <openssl/err.h>
#include <openssl/hmac.h>
#include <openssl/param_build.h>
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
#define BIO_free_all MUSTER_OPENSSL(BIO_free_all)
#define BIO_new MUSTER_OPENSSL(BIO_new)
#define BIO_new_bio_pair MUSTER_OPENSSL(BIO_new_bio_pair)
#define BIO_new_mem_buf MUSTER_OPENSSL(BIO_new_mem_buf)
#define BIO_read MUSTER_OPENSSL(BIO_read)
#define BIO_s_mem MUSTER_OPENSSL(BIO_s_mem)
#define BIO_write MUSTER_OPENSSL(BIO_write)
#define BN_bin2bn MUSTER_OPENSSL(BN_bin2bn)
#define BN_bn2bin MUSTER_OPENSSL(BN_bn2bin)
#define BN_clear_free MUSTER_OPENSSL(BN_clear_free)
#define BN_free MUSTER_OPENSSL(BN_free)
#define BN_num_bits MUSTER_OPENSSL(BN_num_bits)
#define CRYPTO_free MUSTER_OPENSSL(CRYPTO_free)
#define CRYPTO_memcmp MUSTER_OPENSSL(CRYPTO_memcmp)
#define ECDSA_SIG_free MUSTER_OPENSSL(ECDSA_SIG_free)
#define ECDSA_SIG_get0 MUSTER_OPENSSL(ECDSA_SIG_get0)
#define ECDSA_SIG_new MUSTER_OPENSSL(ECDSA_SIG_new)
#define ECDSA_SIG_set0 MUSTER_OPENSSL(ECDSA_SIG_set0)
#define EC_GROUP_get_degree MUSTER_OPENSSL(EC_GROUP_get_degree)
#define EC_KEY_free MUSTER_OPENSSL(EC_KEY_free)
#define EC_KEY_get0_group MUSTER_OPENSSL(EC_KEY_get0_group)
#define ERR_clear_error MUSTER_OPENSSL(ERR_clear_error)
#define ERR_get_error MUSTER_OPENSSL(ERR_get_error)
#define ERR_lib_error_string MUSTER_OPENSSL(ERR_lib_error_string)
#define ERR_peek_error MUSTER_OPENSSL(ERR_peek_error)
#define ERR_peek_last_error MUSTER_OPENSSL(ERR_peek_last_error)
#define ERR_reason_error_string MUSTER_OPENSSL(ERR_reason_error_string)
#define EVP_CIPHER_CTX_ctrl MUSTER_OPENSSL(EVP_CIPHER_CTX_ctrl)
#define EVP_CIPHER_CTX_free MUSTER_OPENSSL(EVP_CIPHER_CTX_free)
#define EVP_CIPHER_CTX_new MUSTER_OPENSSL(EVP_CIPHER_CTX_new)
#define EVP_CipherFinal_ex MUSTER_OPENSSL(EVP_CipherFinal_ex)
#define EVP_CipherInit_ex MUSTER_OPENSSL(EVP_CipherInit_ex)
#define EVP_CipherUpdate MUSTER_OPENSSL(EVP_CipherUpdate)
#define EVP_Digest MUSTER_OPENSSL(EVP_Digest)
#define EVP_DigestSignFinal MUSTER_OPENSSL(EVP_DigestSignFinal)
#define EVP_DigestSignInit MUSTER_OPENSSL(EVP_DigestSignInit)
#define EVP_DigestSignUpdate MUSTER_OPENSSL(EVP_DigestSignUpdate)
#define EVP_DigestVerifyFinal MUSTER_OPENSSL(EVP_DigestVerifyFinal)
#define EVP_DigestVerifyInit MUSTER_OPENSSL(EVP_DigestVerifyInit)
#define EVP_DigestVerifyUpdate MUSTER_OPENSSL(EVP_DigestVerifyUpdate)
#define EVP_MD_CTX_free MUSTER_OPENSSL(EVP_MD_CTX_free)
#define EVP_MD_CTX_new MUSTER_OPENSSL(EVP_MD_CTX_new)
#define EVP_PKEY_CTX_free MUSTER_OPENSSL(EVP_PKEY_CTX_free)
#define EVP_PKEY_CTX_new_from_name MUSTER_OPENSSL(EVP_PKEY_CTX_new_from_name)
#define EVP_PKEY_Q_keygen MUSTER_OPENSSL(EVP_PKEY_Q_keygen)
#define EVP_PKEY_free MUSTER_OPENSSL(EVP_PKEY_free)
#define EVP_PKEY_fromdata MUSTER_OPENSSL(EVP_PKEY_fromdata)
#define EVP_PKEY_fromdata_init MUSTER_OPENSSL(EVP_PKEY_fromdata_init)
#define EVP_PKEY_get1_EC_KEY MUSTER_OPENSSL(EVP_PKEY_get1_EC_KEY)
#define EVP_PKEY_get_id MUSTER_OPENSSL(EVP_PKEY_get_id)
#define EVP_aes_256_gcm MUSTER_OPENSSL(EVP_aes_256_gcm)
#define EVP_sha256 MUSTER_OPENSSL(EVP_sha256)
#define EVP_sha384 MUSTER_OPENSSL(EVP_sha384)
#define EVP_sha512 MUSTER_OPENSSL(EVP_sha512)
#define HMAC MUSTER_OPENSSL(HMAC)
#define OSSL_PARAM_BLD_free MUSTER_OPENSSL(OSSL_PARAM_BLD_free)
#define OSSL_PARAM_BLD_new MUSTER_OPENSSL(OSSL_PARAM_BLD_new)
#define OSSL_PARAM_BLD_push_BN MUSTER_OPENSSL(OSSL_PARAM_BLD_push_BN)
#define OSSL_PARAM_BLD_push_octet_string MUSTER_OPENSSL(OSSL_PARAM_BLD_push_octet_string)
#define OSSL_PARAM_BLD_push_utf8_string MUSTER_OPENSSL(OSSL_PARAM_BLD_push_utf8_string)
#define OSSL_PARAM_BLD_to_param MUSTER_OPENSSL(OSSL_PARAM_BLD_to_param)
#define OSSL_PARAM_free MUSTER_OPENSSL(OSSL_PARAM_free)
#define PEM_read_bio_PUBKEY MUSTER_OPENSSL(PEM_read_bio_PUBKEY)
#define PEM_read_bio_PrivateKey MUSTER_OPENSSL(PEM_read_bio_PrivateKey)
#define PEM_read_bio_X509 MUSTER_OPENSSL(PEM_read_bio_X509)
#define PEM_read_bio_X509_AUX MUSTER_OPENSSL(PEM_read_bio_X509_AUX)
#define PEM_write_bio_PUBKEY MUSTER_OPENSSL(PEM_write_bio_PUBKEY)
#define PEM_write_bio_PrivateKey MUSTER_OPENSSL(PEM_write_bio_PrivateKey)
#define PEM_write_bio_X509 MUSTER_OPENSSL(PEM_write_bio_X509)
#define SSL_CTX_check_private_key MUSTER_OPENSSL(SSL_CTX_check_private_key)
#define SSL_CTX_ctrl MUSTER_OPENSSL(SSL_CTX_ctrl)
#define SSL_CTX_free MUSTER_OPENSSL(SSL_CTX_free)
#define SSL_CTX_get0_param MUSTER_OPENSSL(SSL_CTX_get0_param)
#define SSL_CTX_get_cert_store MUSTER_OPENSSL(SSL_CTX_get_cert_store)
#define SSL_CTX_get_default_passwd_cb MUSTER_OPENSSL(SSL_CTX_get_default_passwd_cb)
#define SSL_CTX_get_default_passwd_cb_userdata MUSTER_OPENSSL(SSL_CTX_get_default_passwd_cb_userdata)
#define SSL_CTX_get_ex_data MUSTER_OPENSSL(SSL_CTX_get_ex_data)
#define SSL_CTX_new MUSTER_OPENSSL(SSL_CTX_new)
#define SSL_CTX_set_client_hello_cb MUSTER_OPENSSL(SSL_CTX_set_client_hello_cb)
#define SSL_CTX_set_default_passwd_cb_userdata MUSTER_OPENSSL(SSL_CTX_set_default_passwd_cb_userdata)
#define SSL_CTX_set_default_verify_paths MUSTER_OPENSSL(SSL_CTX_set_default_verify_paths)
#define SSL_CTX_set_ex_data MUSTER_OPENSSL(SSL_CTX_set_ex_data)
#define SSL_CTX_set_num_tickets MUSTER_OPENSSL(SSL_CTX_set_num_tickets)
#define SSL_CTX_set_options MUSTER_OPENSSL(SSL_CTX_set_options)
#define SSL_CTX_set_verify MUSTER_OPENSSL(SSL_CTX_set_verify)
#define SSL_CTX_up_ref MUSTER_OPENSSL(SSL_CTX_up_ref)
#define SSL_CTX_use_PrivateKey MUSTER_OPENSSL(SSL_CTX_use_PrivateKey)
#define SSL_CTX_use_certificate MUSTER_OPENSSL(SSL_CTX_use_certificate)
#define SSL_CTX_use_certificate_ASN1 MUSTER_OPENSSL(SSL_CTX_use_certificate_ASN1)
#define SSL_accept MUSTER_OPENSSL(SSL_accept)
#define SSL_client_hello_get0_ext MUSTER_OPENSSL(SSL_client_hello_get0_ext)
#define SSL_connect MUSTER_OPENSSL(SSL_connect)
#define SSL_ctrl MUSTER_OPENSSL(SSL_ctrl)
#define SSL_free MUSTER_OPENSSL(SSL_free)
#define SSL_get0_param MUSTER_OPENSSL(SSL_get0_param)
#define SSL_get0_peer_certificate MUSTER_OPENSSL(SSL_get0_peer_certificate)
#define SSL_get_error MUSTER_OPENSSL(SSL_get_error)
#define SSL_get_ex_data MUSTER_OPENSSL(SSL_get_ex_data)
#define SSL_get_shutdown MUSTER_OPENSSL(SSL_get_shutdown)
#define SSL_get_verify_mode MUSTER_OPENSSL(SSL_get_verify_mode)
#define SSL_get_verify_result MUSTER_OPENSSL(SSL_get_verify_result)
#define SSL_new MUSTER_OPENSSL(SSL_new)
#define SSL_read MUSTER_OPENSSL(SSL_read)
#define SSL_set1_host MUSTER_OPENSSL(SSL_set1_host)
#define SSL_set_SSL_CTX MUSTER_OPENSSL(SSL_set_SSL_CTX)
#define SSL_set_bio MUSTER_OPENSSL(SSL_set_bio)
#define SSL_set_ex_data MUSTER_OPENSSL(SSL_set_ex_data)
#define SSL_write MUSTER_OPENSSL(SSL_write)
#define TLS_client_method MUSTER_OPENSSL(TLS_client_method)
#define TLS_method MUSTER_OPENSSL(TLS_method)
#define TLS_server_method MUSTER_OPENSSL(TLS_server_method)
#define X509_NAME_add_entry_by_txt MUSTER_OPENSSL(X509_NAME_add_entry_by_txt)
#define X509_STORE_add_cert MUSTER_OPENSSL(X509_STORE_add_cert)
#define X509_VERIFY_PARAM_set1_ip_asc MUSTER_OPENSSL(X509_VERIFY_PARAM_set1_ip_asc)
#define X509_VERIFY_PARAM_set_flags MUSTER_OPENSSL(X509_VERIFY_PARAM_set_flags)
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
#define X509_verify_cert_error_string MUSTER_OPENSSL(X509_verify_cert_error_string)
#define d2i_ECDSA_SIG MUSTER_OPENSSL(d2i_ECDSA_SIG)
#define d2i_PrivateKey_bio MUSTER_OPENSSL(d2i_PrivateKey_bio)
#define i2d_ECDSA_SIG MUSTER_OPENSSL(i2d_ECDSA_SIG)
#define i2d_X509_PUBKEY MUSTER_OPENSSL(i2d_X509_PUBKEY)
// NOLINTEND(readability-identifier-naming)
