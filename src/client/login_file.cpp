#include "client/login_file.h"

#include <fmt/core.h>

#include "format/codec.h"
#include "os/files.h"
#include "os/process.h"

namespace muster::client {

const format::Record& record_of(format::Tag<Login>) {
  static const format::Record kRecord{"Login",
                                      {format::field<&Login::server>("server").as_required(),
                                       format::field<&Login::token>("token").as_required()}};
  return kRecord;
}

std::string login_file() {
  const std::string chosen = os::variable("XDG_CONFIG_HOME");
  return (chosen.starts_with('/') ? chosen : os::variable("HOME") + "/.config") + "/muster/login.json";
}

Result<std::optional<Login>> load_login() {
  if (!os::exists(login_file())) return std::nullopt;
  const Result<std::string> text = os::read_file(login_file());
  Result<Login> login =
      text ? format::from_json<Login>(format::plain_text(*text)) : std::unexpected(text.error());
  if (login) return std::move(*login);
  return fail(ErrorCode::kInvalid, fmt::format("'{}' can't be read: {}", login_file(), login.error().message),
              "`muster logout` removes it");
}

Result<> save_login(const Login& login) {
  MUSTER_TRY(os::make_folders(os::parent_of(login_file()), 0700));
  return os::replace_private_file(login_file(),
                                  format::to_json(login, format::JsonWriter::Style::kExact) + "\n");
}

}  // namespace muster::client
