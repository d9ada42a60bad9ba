// Signing in, and tokens.
#include <fmt/core.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/table.h"
#include "cli/terminal.h"
#include "client/device_flow.h"
#include "client/login_file.h"
#include "format/config_file.h"
#include "format/units.h"
#include "os/clock.h"
#include "os/process.h"
#include "protocol/endpoint.h"

namespace muster::cli {
namespace {

using client::Client;

constexpr std::string_view kSection = "Access";
constexpr std::size_t kPinDigits = 64;

// The identity token goes to whoever has that key, so it must not be taken on trust.
Result<std::string> pin_for(net::Loop& loop, const std::string& server, const Invocation& invocation,
                            const client::Login& before) {
  if (invocation.has("pin")) {
    std::string pin = format::lower_case(format::trimmed(invocation.text("pin")));
    if (pin.size() == kPinDigits && pin.find_first_not_of("0123456789abcdef") == std::string::npos)
      return pin;
    return fail(ErrorCode::kInvalid, fmt::format("--pin must have {} hexadecimal digits", kPinDigits),
                "`muster status` on the server shows it");
  }
  if (const auto token = protocol::parse_token(before.token); token && before.server == server)
    return token->pin;
  std::string any(kPinDigits, '0');
  const Result<net::Endpoint> endpoint = protocol::pinned_endpoint(server, any);
  MUSTER_TRY(endpoint);
  if (endpoint->pin.empty()) return any;  // It never leaves this machine.

  std::vector<net::Endpoint> all = endpoint->others;
  all.push_back(*endpoint);
  Result<std::string> answer;
  for (const net::Endpoint& one : all) {
    answer = client::fetch_from_web(
        loop,
        fmt::format("https://{}/v1/login", format::host_port_text({.host = one.host, .port = one.port})));
    if (const auto place = format::from_json<api::SignInPlace>(answer.value_or(""))) return place->pin;
  }
  return fail(
      ErrorCode::kUnauthenticated, answer ? "that is no muster server" : answer.error().message,
      "if no certificate authority vouches for the server, give --pin, which `muster status` on it shows");
}

Result<std::string> sign_in(net::Loop& loop, const std::string& server, const std::string& pin) {
  Result<Client> stranger = Client::pinning(loop, server, pin, "");
  MUSTER_TRY(stranger);
  const Result<api::SignInPlace> place = stranger->call<api::SignInPlace>("GET", "/v1/login");
  MUSTER_TRY(place);
  Result<std::string> identity = client::sign_in_by_device(loop, *place, note);
  MUSTER_TRY(identity);
  const Result<api::Token> token =
      Client::pinning(loop, server, pin, std::move(*identity)).value().call<api::Token>("POST", "/v1/login");
  MUSTER_TRY(token);
  note(fmt::format("signed in as {}, until {}", token->signed_in_as,
                   os::local_time(token->expires.value_or(Instant{}))));
  return token->token.value_or("");
}

Result<int> login(const Invocation& invocation) {
  const client::Login before = client::load_login().value_or(std::nullopt).value_or(client::Login{});
  client::Login login{
      .server = invocation.words.empty() ? os::variable("MUSTER_SERVER") : invocation.words[0],
      .token = std::string(format::trimmed(os::variable("MUSTER_TOKEN")))};
  if (login.server.empty()) login.server = before.server;
  if (login.server.empty())
    return fail(ErrorCode::kInvalid, "name the server", "such as: muster login head.example.org");
  net::Loop loop;
  if (login.token.empty()) {
    const Result<std::string> pin = pin_for(loop, login.server, invocation, before);
    MUSTER_TRY(pin);
    Result<std::string> token = sign_in(loop, login.server, *pin);
    MUSTER_TRY(token);
    login.token = std::move(*token);
  }
  const Result<protocol::Token> token = protocol::parse_token(login.token);
  MUSTER_TRY(token);
  Result<Client> client = Client::pinning(loop, login.server, token->pin, login.token);
  MUSTER_TRY(client);
  const Result<api::Status> status = client->call<api::Status>("GET", "/v1/status");
  MUSTER_TRY(status);
  MUSTER_TRY(client::save_login(login));
  note(fmt::format("commands now go to {}, where you are {}", login.server, status->user));
  if (invocation.has("json")) print_json(*status);
  return 0;
}

// A token that was only handed to `login` may be in use elsewhere too.
Result<> end_session(const client::Login& login) {
  const Result<protocol::Token> token = protocol::parse_token(login.token);
  MUSTER_TRY(token);
  net::Loop loop;
  Result<Client> client = Client::pinning(loop, login.server, token->pin, login.token);
  MUSTER_TRY(client);
  const Result<api::TokenList> list = client->call<api::TokenList>("GET", "/v1/tokens");
  if (!list && list.error().code == ErrorCode::kUnauthenticated) return {};
  MUSTER_TRY(list);
  for (const api::Token& each : list->tokens) {
    if (token->secret.starts_with(each.id + ".") && !each.signed_in_as.empty())
      MUSTER_TRY(client->call<api::Token>("DELETE", "/v1/tokens/" + each.id));
  }
  return {};
}

Result<int> logout(const Invocation&) {
  const std::optional<client::Login> login = client::load_login().value_or(std::nullopt);
  if (::unlink(client::login_file().c_str()) != 0) {
    if (errno != ENOENT) return os::cannot("remove", client::login_file());
    note("you were not logged in");
  }
  const Result<> ended = login ? end_session(*login) : Result<>();
  if (ended) return 0;
  return fail(ended.error().code,
              "the login is forgotten, but its token could not be revoked: " + ended.error().message);
}

Result<int> create_token(Client& client, const Invocation& invocation) {
  api::TokenRequest request;
  MUSTER_TRY(invocation.apply_to(request));
  const Result<api::Token> token = client.call<api::Token>("POST", "/v1/tokens", client::body_of(request));
  MUSTER_TRY(token);
  invocation.has("json") ? print_json(*token) : print(token->token.value_or("") + "\n");
  return 0;
}

std::string scope_of(const api::Token& token) {
  if (!token.peer.empty()) return "peer " + token.peer;
  std::string role(token.role == Role::kAdmin ? "" : format::name_of(token.role));
  if (token.queue.empty()) return role;
  return fmt::format("{}{}in {}", role, role.empty() ? "" : " ", token.queue);
}

Result<int> list_tokens(Client& client, const Invocation& invocation) {
  const Result<api::TokenList> list = client.call<api::TokenList>("GET", "/v1/tokens");
  MUSTER_TRY(list);
  Table table({{.title = "ID"},
               {.title = "USER"},
               {.title = "CREATED"},
               {.title = "EXPIRES"},
               {.title = "SCOPE"},
               {.title = "SIGNED IN AS"},
               {.title = "NOTE", .cut_to = 10}});
  for (const api::Token& token : list->tokens) {
    table.add({token.id, token.user, os::local_time(token.created),
               token.expires ? os::local_time(*token.expires) : "", scope_of(token), token.signed_in_as,
               token.note});
  }
  if (invocation.has("json")) {
    print_json(list->tokens);
  } else {
    list->tokens.empty() ? note("there are no tokens") : print(table.render(terminal_width()));
  }
  return 0;
}

Result<int> revoke_token(Client& client, const Invocation& invocation) {
  const std::string& word = invocation.words[0];
  const Result<protocol::Token> whole = protocol::parse_token(word);
  const std::string id = whole ? whole->secret.substr(0, whole->secret.find('.')) : word;
  const Result<api::Token> token = client.call<api::Token>("DELETE", "/v1/tokens/" + net::url_encode(id));
  MUSTER_TRY(token);
  if (invocation.has("json")) print_json(*token);
  return 0;
}

}  // namespace

std::vector<Command> login_commands() {
  return {
      {.name = "login",
       .section = kSection,
       .summary = "Sign in to a cluster, and have commands go there",
       .words = Words::kOptional,
       .usage = "[SERVER]",
       .flags = {{.name = "pin",
                  .value = "PIN",
                  .help = "Of the server's key, if no certificate authority vouches for it"},
                 kJsonFlag},
       .details =
           "It shows a page to open in any browser. With MUSTER_TOKEN set, it remembers that token instead. "
           "MUSTER_SERVER and --server still come first.",
       .examples = {"muster login head.example.org", "muster login"},
       .run = login},
      {.name = "logout",
       .section = kSection,
       .summary = "End your login, and forget the cluster",
       .examples = {"muster logout"},
       .run = logout},
      {.name = "token create",
       .section = kSection,
       .summary = "Make a token for reaching the server over the network",
       .flags = flags_for(record_of(format::Tag<api::TokenRequest>{}),
                          {{.name = "user", .value = "USER"},
                           {.name = "note", .value = "TEXT"},
                           {.name = "expires", .value = "DURATION"},
                           {.name = "role", .value = "ROLE"},
                           {.name = "queue", .value = "QUEUE"},
                           {.name = "peer", .value = "CLUSTER"}},
                          {kJsonFlag, kServerFlag}),
       .details = "It is printed once. On the other machine, put it in MUSTER_TOKEN and the server's address "
                  "in MUSTER_SERVER.",
       .examples = {"muster token create --note laptop --expires 90d",
                    "muster token create --role viewer --note dashboard"},
       .run = with_client<create_token>},
      {.name = "token list",
       .section = kSection,
       .summary = "List your tokens, or all as an administrator",
       .flags = {kJsonFlag, kServerFlag},
       .examples = {"muster token list"},
       .run = with_client<list_tokens>},
      {.name = "token revoke",
       .section = kSection,
       .summary = "Revoke a token",
       .words = Words::kOne,
       .usage = "ID",
       .flags = {kJsonFlag, kServerFlag},
       .examples = {"muster token revoke 3f9a0c27b1d4"},
       .run = with_client<revoke_token>},
  };
}

}  // namespace muster::cli
