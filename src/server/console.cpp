#include "server/console.h"

#include <algorithm>
#include <array>
#include <string>
#include <string_view>

namespace muster::server {
namespace {

using namespace std::string_view_literals;

struct File {
  std::string_view name;  // With a hash of its content, unless it is the page.
  std::string_view media_type;
  std::string_view content;
};

// The page first. web/build.mjs writes this list.
constexpr std::array kFiles{
#include "console_files.inc"
};

constexpr std::string_view kHome = "/console/";
constexpr const char* kPolicy =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

}  // namespace

bool serve_console(net::HttpExchange& exchange) {
  const net::HttpMessage& request = exchange.request();
  const std::string_view path = std::string_view(request.target).substr(0, request.target.find('?'));
  if (request.method != "GET" && request.method != "HEAD") return false;
  if (path == "/" || path == "/console") {
    exchange.respond(302, "", {{"Location", std::string(kHome)}});
    return true;
  }
  if (!path.starts_with(kHome)) return false;
  // Any other path is a view's, which the page shows by itself.
  const auto* const named = std::ranges::find(kFiles, path.substr(kHome.size()), &File::name);
  const File& file = named == kFiles.end() ? kFiles.front() : *named;
  exchange.respond(200, file.content,
                   {{"Content-Type", std::string(file.media_type)},
                    {"Cache-Control", &file == kFiles.data() ? "no-cache" : "max-age=31536000, immutable"},
                    {"Content-Security-Policy", kPolicy},
                    {"X-Content-Type-Options", "nosniff"},
                    {"Referrer-Policy", "same-origin"},
                    {"Cross-Origin-Opener-Policy", "same-origin"}});
  return true;
}

}  // namespace muster::server
