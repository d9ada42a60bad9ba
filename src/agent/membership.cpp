#include "agent/membership.h"

#include <fmt/core.h>

#include <algorithm>

#include "format/records.h"
#include "os/files.h"
#include "os/random.h"
#include "protocol/endpoint.h"

namespace muster::agent {

// Found by the type's namespace.
const format::Record& record_of(format::Tag<Membership>) {
  using format::field;
  using T = Membership;
  static const format::Record kRecord{
      "Membership",
      {field<&T::id>("id").as_required(), field<&T::name>("name"), field<&T::declared>("declared"),
       field<&T::server>("server"), field<&T::other_servers>("other_servers"), field<&T::token>("token"),
       field<&T::secret>("secret"), field<&T::pins>("pins"), field<&T::cluster>("cluster"),
       field<&T::epoch>("epoch")}};
  return kRecord;
}

namespace {

std::string file_in(const std::string& state) { return state + "/agent.json"; }

Result<Membership> read_from(const std::string& file) {
  const Result<std::string> text = os::read_file(file);
  MUSTER_TRY(text);
  Result<Membership> saved = format::from_json<Membership>(*text);
  if (saved) return saved;
  return fail(ErrorCode::kStorage, fmt::format("'{}' is damaged: {}", file, saved.error().message),
              "delete it, and run the join command again");
}

}  // namespace

Result<Membership> Membership::load(const std::string& state) {
  Result<Membership> known =
      os::exists(file_in(state)) ? read_from(file_in(state)) : Membership{.id = os::random_hex(8)};
  if (!known || !known->secret.empty()) return known;
  known->secret = os::random_hex(32);
  MUSTER_TRY(known->save(state));
  return known;
}

Result<Membership> Membership::peek(const std::string& state) {
  return os::exists(file_in(state)) ? read_from(file_in(state)) : Membership{};
}

Result<> Membership::save(const std::string& state) const {
  return os::replace_private_file(file_in(state),
                                  format::to_json(*this, format::JsonWriter::Style::kExact) + "\n");
}

Result<> Membership::take_token(const std::string& given) {
  const Result<protocol::Token> parsed = protocol::parse_token(given);
  MUSTER_TRY(parsed);
  token = given;
  if (std::ranges::count(pins, parsed->pin) == 0) pins.push_back(parsed->pin);
  return {};
}

void Membership::take_pin(const std::string& pin) {
  if (pin.empty()) return;
  std::erase(pins, pin);
  pins.push_back(pin);
}

Result<net::Endpoint> Membership::endpoint_at(const std::string& address) const {
  return pins.empty() ? protocol::parse_endpoint(address, token)
                      : protocol::pinned_endpoint(address, pins.back());
}

net::Headers Membership::credentials() const {
  net::Headers headers{{std::string(protocol::kNodeHeader), name + " " + secret}};
  if (!token.empty()) headers.emplace_back("Authorization", "Bearer " + token);
  return headers;
}

}  // namespace muster::agent
