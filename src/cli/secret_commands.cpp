#include <fmt/core.h>
#include <termios.h>
#include <unistd.h>

#include <array>

#include "cli/commands.h"
#include "cli/table.h"
#include "cli/terminal.h"
#include "format/api_security.h"
#include "os/clock.h"
#include "os/files.h"

namespace muster::cli {
namespace {

using client::Client;

constexpr std::string_view kSection = "Access";

std::string path_of(const Invocation& invocation) {
  return "/v1/secrets/" + net::url_encode(invocation.words[0]);
}

std::string typed_unseen(termios modes) {
  const termios before = modes;
  modes.c_lflag &= ~static_cast<tcflag_t>(ECHO);
  ::tcsetattr(STDIN_FILENO, TCSAFLUSH, &modes);
  note("type the secret, which is not shown, and press Enter");
  std::array<char, 4096> line{};  // All that a terminal takes in one.
  const ssize_t count = ::read(STDIN_FILENO, line.data(), line.size());
  ::tcsetattr(STDIN_FILENO, TCSAFLUSH, &before);
  return {line.data(), static_cast<std::size_t>(std::max<ssize_t>(count, 0))};
}

// One line is a password, to which an editor or `echo` has added something. More is a file, which must stay
// as it is.
std::string as_meant(std::string text) {
  const bool is_binary = text.find_first_of(std::string_view("\0\1\2\3\xFF", 5)) != std::string::npos;
  std::string line = format::plain_text(text);
  if (line.ends_with('\n')) line.pop_back();
  return is_binary || line.contains('\n') ? std::move(text) : std::move(line);
}

Result<int> set(Client& client, const Invocation& invocation) {
  MUSTER_TRY(validate_name("secret", invocation.words[0]));
  termios modes{};
  Result<std::string> value =
      !invocation.has("file") && ::tcgetattr(STDIN_FILENO, &modes) == 0
          ? typed_unseen(modes)
          : os::read_file(invocation.has("file") ? invocation.text("file") : "/dev/stdin",
                          limits::kSecretBytes + 1);
  MUSTER_TRY(value);
  const api::SecretRequest request{.value = invocation.has("exact") ? *value : as_meant(*value),
                                   .queue = invocation.text("queue")};
  const Result<api::Secret> secret =
      client.call<api::Secret>("PUT", path_of(invocation), client::body_of(request));
  MUSTER_TRY(secret);
  if (invocation.has("json")) print_json(*secret);
  return 0;
}

Result<int> list(Client& client, const Invocation& invocation) {
  const Result<api::SecretList> list = client.call<api::SecretList>("GET", "/v1/secrets");
  MUSTER_TRY(list);
  Table table({{.title = "NAME"}, {.title = "WHOSE"}, {.title = "SET BY"}, {.title = "SET AT"}});
  for (const api::Secret& secret : list->secrets)
    table.add({secret.name, secret.queue.empty() ? "yours" : "queue " + secret.queue, secret.set_by,
               os::local_time(secret.set_at)});
  if (invocation.has("json")) {
    print_json(list->secrets);
  } else {
    list->secrets.empty() ? note("you have no secrets; `muster secret set` stores one")
                          : print(table.render(terminal_width()));
  }
  return 0;
}

Result<int> remove(Client& client, const Invocation& invocation) {
  const Result<api::Secret> secret = client.call<api::Secret>(
      "DELETE", path_of(invocation), client::body_of(api::SecretAddress{.queue = invocation.text("queue")}));
  MUSTER_TRY(secret);
  if (invocation.has("json")) print_json(*secret);
  return 0;
}

}  // namespace

std::vector<Command> secret_commands() {
  constexpr Flag kQueueFlag{.name = "queue",
                            .value = "QUEUE",
                            .help = "It is that queue's, for all jobs there and beneath; default: yours",
                            .letter = 'q'};
  return {
      {.name = "secret set",
       .section = kSection,
       .summary = "Store a secret for jobs, from standard input",
       .words = Words::kOne,
       .usage = "NAME",
       .flags = {{.name = "file", .value = "FILE", .help = "Read it from here", .letter = 'f'},
                 {.name = "exact", .help = "Keep every byte, even the end of a single line"},
                 kQueueFlag,
                 kJsonFlag,
                 kServerFlag},
       .details = "It is stored encrypted, and no command shows it again. A job asks for it with --secrets "
                  "or --secret-files.",
       .examples = {"muster secret set hf", "muster submit --secrets HF_TOKEN=hf -- python train.py"},
       .run = with_client<set>},
      {.name = "secret list",
       .section = kSection,
       .summary = "Name the secrets that your jobs could have",
       .flags = {kJsonFlag, kServerFlag},
       .examples = {"muster secret list"},
       .run = with_client<list>},
      {.name = "secret delete",
       .section = kSection,
       .summary = "Delete a secret",
       .words = Words::kOne,
       .usage = "NAME",
       .flags = {kQueueFlag, kJsonFlag, kServerFlag},
       .examples = {"muster secret delete hf"},
       .run = with_client<remove>},
  };
}

}  // namespace muster::cli
