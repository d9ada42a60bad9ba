#include "agent/membership.h"

#include <fmt/core.h>

#include "format/records.h"
#include "os/files.h"
#include "os/random.h"

namespace muster::agent {

// Found by the type's namespace.
const format::Record& record_of(format::Tag<Membership>) {
  using format::field;
  using T = Membership;
  static const format::Record kRecord{
      "Membership",
      {field<&T::id>("id").as_required(), field<&T::name>("name"), field<&T::declared>("declared"),
       field<&T::server>("server"), field<&T::other_servers>("other_servers"), field<&T::token>("token"),
       field<&T::cluster>("cluster"), field<&T::epoch>("epoch")}};
  return kRecord;
}

namespace {

std::string file_in(const std::string& state) { return state + "/agent.json"; }

}  // namespace

Result<Membership> Membership::load(const std::string& state) {
  if (!os::exists(file_in(state))) {
    Membership fresh{.id = os::random_hex(8)};
    MUSTER_TRY(fresh.save(state));
    return fresh;
  }
  const Result<std::string> text = os::read_file(file_in(state));
  MUSTER_TRY(text);
  Result<Membership> saved = format::from_json<Membership>(*text);
  if (saved) return saved;
  return fail(ErrorCode::kStorage, fmt::format("'{}' is damaged: {}", file_in(state), saved.error().message),
              "delete it, and run the join command again");
}

Result<> Membership::save(const std::string& state) const {
  return os::replace_private_file(file_in(state),
                                  format::to_json(*this, format::JsonWriter::Style::kExact) + "\n");
}

}  // namespace muster::agent
