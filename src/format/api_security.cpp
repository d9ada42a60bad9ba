#include "format/api_security.h"

namespace muster::format {

const Record& record_of(Tag<Scope>) {
  using T = Scope;
  static const Record kRecord{"Scope", {field<&T::most>("most"), field<&T::queue>("queue")}};
  return kRecord;
}

const Record& record_of(Tag<TokenTerms>) {
  using T = TokenTerms;
  static const Record kRecord{
      "TokenTerms",
      {field<&T::scope>("scope"), field<&T::expires>("expires"), field<&T::signed_in_as>("signed_in_as"),
       field<&T::made_with>("made_with"), field<&T::peer>("peer")}};
  return kRecord;
}

const Record& record_of(Tag<StoredSecret>) {
  using T = StoredSecret;
  static const Record kRecord{
      "StoredSecret",
      {field<&T::owner>("owner"), field<&T::name>("name"), field<&T::sealed>("sealed"),
       field<&T::set_by>("set_by"), field<&T::set_at>("set_at")}};
  return kRecord;
}

const Record& record_of(Tag<AuditRecord>) {
  using T = AuditRecord;
  static const Record kRecord{
      "AuditRecord",
      {field<&T::number>("number"), field<&T::time>("time"), field<&T::user>("user"),
       field<&T::credential>("credential", "By which the user was known"), field<&T::from>("from"),
       field<&T::action>("action", "A route's operationId, or what else happened"),
       field<&T::subject>("subject"), field<&T::detail>("detail"),
       field<&T::refusal>("refusal", "Null if it was done"), field<&T::reason>("reason", "For the refusal")}};
  return kRecord;
}

const Record& record_of(Tag<AuditHead>) {
  using T = AuditHead;
  static const Record kRecord{"AuditHead", {field<&T::number>("number"), field<&T::hash>("hash")}};
  return kRecord;
}

const Record& record_of(Tag<api::Token>) {
  using T = api::Token;
  static const Record kRecord{
      "Token",
      {field<&T::id>("id").as_required(), field<&T::user>("user"), field<&T::note>("note"),
       field<&T::created>("created"), field<&T::expires>("expires"),
       field<&T::role>("role", "The most that it is good for"),
       field<&T::queue>("queue", "If it is good only there and beneath"),
       field<&T::signed_in_as>("signed_in_as", "At the identity provider"),
       field<&T::peer>("peer", "If it is that cluster's"),
       field<&T::token>("token", "The secret, only when it is made")}};
  return kRecord;
}

const Record& record_of(Tag<api::TokenList>) {
  using T = api::TokenList;
  static const Record kRecord{"TokenList", {field<&T::tokens>("tokens")}};
  return kRecord;
}

const Record& record_of(Tag<api::TokenRequest>) {
  using T = api::TokenRequest;
  static const Record kRecord{
      "TokenRequest",
      {field<&T::user>("user", "Whose it is; only an administrator may name another user"),
       field<&T::note>("note", "What it is for"),
       field<&T::expires>("expires", "After this long; default: the site's max_token_lifetime, else never"),
       field<&T::role>("role", "Good for no more than this: viewer, user, queue_manager or operator"),
       field<&T::queue>("queue", "Good only for this queue and those beneath it"),
       field<&T::peer>("peer", "For that cluster, to act for the users that `federation.trust` names")}};
  return kRecord;
}

const Record& record_of(Tag<api::JoinQuery>) {
  using T = api::JoinQuery;
  static const Record kRecord{
      "JoinQuery",
      {field<&T::expires>("expires", "After this long; default: the site's join_token_lifetime")}};
  return kRecord;
}

const Record& record_of(Tag<api::SignInPlace>) {
  using T = api::SignInPlace;
  static const Record kRecord{"SignInPlace",
                              {field<&T::issuer>("issuer"), field<&T::client_id>("client_id"),
                               field<&T::scopes>("scopes"), field<&T::pin>("pin", "Of the server's key")}};
  return kRecord;
}

const Record& record_of(Tag<api::SessionRequest>) {
  using T = api::SessionRequest;
  static const Record kRecord{
      "SessionRequest",
      {field<&T::ticket>("ticket", "From a link to the console"),
       field<&T::code>("code", "Or the identity provider's authorization code"),
       field<&T::code_verifier>("code_verifier"), field<&T::redirect_uri>("redirect_uri")}};
  return kRecord;
}

const Record& record_of(Tag<api::Session>) {
  using T = api::Session;
  static const Record kRecord{
      "Session",
      {field<&T::key>("key", "For the Muster-Session header, without which the cookie is no use"),
       field<&T::expires>("expires")}};
  return kRecord;
}

const Record& record_of(Tag<api::Ticket>) {
  using T = api::Ticket;
  static const Record kRecord{"Ticket",
                              {field<&T::url>("url", "It signs in once"), field<&T::expires>("expires")}};
  return kRecord;
}

const Record& record_of(Tag<api::BrowserSignIn>) {
  using T = api::BrowserSignIn;
  static const Record kRecord{"BrowserSignIn",
                              {field<&T::url>("url", "The provider's authorization endpoint"),
                               field<&T::client_id>("client_id"), field<&T::scopes>("scopes")}};
  return kRecord;
}

const Record& record_of(Tag<api::RotationRequest>) {
  using T = api::RotationRequest;
  static const Record kRecord{
      "RotationRequest",
      {field<&T::overlap>("overlap", "For how long the old key is still served; default: 30d")}};
  return kRecord;
}

const Record& record_of(Tag<api::Rotation>) {
  using T = api::Rotation;
  static const Record kRecord{"Rotation",
                              {field<&T::pin>("pin"), field<&T::previous_until>("previous_until")}};
  return kRecord;
}

const Record& record_of(Tag<api::SecretAddress>) {
  using T = api::SecretAddress;
  static const Record kRecord{"SecretAddress",
                              {field<&T::queue>("queue", "It is that queue's; default: the caller's own")}};
  return kRecord;
}

const Record& record_of(Tag<api::SecretRequest>) {
  using T = api::SecretRequest;
  static const Record kRecord{
      "SecretRequest",
      {field<&T::value>("value").as_required(),
       field<&T::queue>("queue", "For all jobs in this queue and beneath; default: the caller's own jobs")}};
  return kRecord;
}

const Record& record_of(Tag<api::Secret>) {
  using T = api::Secret;
  static const Record kRecord{
      "Secret",
      {field<&T::name>("name").as_required(), field<&T::queue>("queue", "Empty if it is the caller's own"),
       field<&T::set_by>("set_by"), field<&T::set_at>("set_at")}};
  return kRecord;
}

const Record& record_of(Tag<api::SecretList>) {
  using T = api::SecretList;
  static const Record kRecord{"SecretList", {field<&T::secrets>("secrets")}};
  return kRecord;
}

const Record& record_of(Tag<api::AuditQuery>) {
  using T = api::AuditQuery;
  static const Record kRecord{
      "AuditQuery",
      {field<&T::user>("user", "Only by this user"),
       field<&T::action>("action", "Only this action, such as cancelJob"),
       field<&T::subject>("subject", "Only about this job, node, token or secret"),
       field<&T::text>("text", "Only those that have this text anywhere"),
       field<&T::refused>("refused", "Only refusals"), field<&T::since>("since"), field<&T::until>("until"),
       field<&T::after>("after", "A page's `next`"),
       field<&T::latest>("latest", "The last that match, instead of the first"), field<&T::limit>("limit")}};
  return kRecord;
}

const Record& record_of(Tag<api::AuditEntry>) {
  using T = api::AuditEntry;
  static const Record kRecord{
      "AuditEntry",
      {field<&T::record>("record"), field<&T::text>("text", "The record as it was hashed"),
       field<&T::previous>("previous"), field<&T::hash>("hash", "SHA-256 of previous and text")}};
  return kRecord;
}

const Record& record_of(Tag<api::AuditPage>) {
  using T = api::AuditPage;
  static const Record kRecord{
      "AuditPage",
      {field<&T::entries>("entries"), field<&T::next>("next"),
       field<&T::first>("first", "The number of the oldest record that should be there"),
       field<&T::head>("head", "The last that the server has written")}};
  return kRecord;
}

}  // namespace muster::format
