#include "format/urls.h"

#include <algorithm>

#include "format/config_file.h"

namespace muster::format {

bool is_loopback_host(std::string_view authority) {
  const std::string host = parse_host_port(authority).value_or(HostPort{}).host;
  return host == "localhost" || host == "::1" ||
         (host.starts_with("127.") && host.find_first_not_of("0123456789.") == std::string::npos);
}

Result<> check_private_url(std::string_view url) {
  constexpr std::string_view kPlain = "http://";
  const bool is_printable =
      std::ranges::all_of(url, [](char letter) { return letter > ' ' && letter <= '~'; });
  const bool is_local =
      url.starts_with(kPlain) &&
      is_loopback_host(url.substr(kPlain.size(), url.find('/', kPlain.size()) - kPlain.size()));
  if (is_printable && (url.starts_with("https://") || is_local)) return {};
  return fail(ErrorCode::kInvalid, "the URL must begin with https://, and have no blanks",
              "http:// will do only for this machine's own addresses");
}

}  // namespace muster::format
