#include "format/value.h"

#include <algorithm>

namespace muster::format {

const Value* Value::find(std::string_view name) const {
  const auto found = std::ranges::find(items, name, &Value::key);
  return found == items.end() ? nullptr : &*found;
}

std::string plain_text(std::string_view saved) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (saved.starts_with(kByteOrderMark)) saved.remove_prefix(kByteOrderMark.size());
  std::string text;
  text.reserve(saved.size());
  for (std::size_t end = saved.find("\r\n"); end != std::string_view::npos; end = saved.find("\r\n")) {
    text += saved.substr(0, end);
    saved.remove_prefix(end + 1);
  }
  text += saved;
  if (!text.contains('\n')) std::ranges::replace(text, '\r', '\n');
  return text;
}

}  // namespace muster::format
