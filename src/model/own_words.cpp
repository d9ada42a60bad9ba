#include "model/own_words.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <ranges>

namespace muster {
namespace {

using Length = std::uint16_t;
constexpr std::size_t kLongest = 2048;  // Each change to a job copies them.

// The program itself stays in the spec.
std::size_t first_argument_of(const TaskGroup& group) { return group.command.words.empty() ? 0 : 1; }

std::vector<std::string>& words_of(TaskGroup& group) {
  return group.command.words.empty() ? group.arguments : group.command.words;
}

}  // namespace

OwnWords::OwnWords(std::string_view packed)
    : block_(std::make_unique_for_overwrite<char[]>(sizeof(Length) + packed.size())) {  // NOLINT(*-c-arrays)
  const auto length = static_cast<Length>(packed.size());
  std::memcpy(block_.get(), &length, sizeof length);
  std::ranges::copy(packed, block_.get() + sizeof length);
}

OwnWords::OwnWords(const OwnWords& other) : OwnWords(other.empty() ? OwnWords() : OwnWords(other.packed())) {}

OwnWords& OwnWords::operator=(OwnWords other) noexcept {
  block_ = std::move(other.block_);
  return *this;
}

std::string_view OwnWords::packed() const {
  Length length = 0;
  std::memcpy(&length, block_.get(), sizeof length);
  return {block_.get() + sizeof length, length};
}

OwnWords OwnWords::take_from(JobSpec& spec) {
  if (spec.groups.size() != 1) return {};
  const std::size_t first = first_argument_of(spec.groups[0]);
  std::vector<std::string>& words = words_of(spec.groups[0]);
  std::string packed = spec.name + '\0';
  for (const std::string& word : words | std::views::drop(first)) {
    if (packed.size() + word.size() >= kLongest) return {};
    packed.append(word).push_back('\0');
  }
  if (std::ranges::count(packed, '\0') != static_cast<std::ptrdiff_t>(words.size() - first + 1)) return {};
  words.resize(first);
  std::erase_if(spec.name, [](char letter) { return letter >= '0' && letter <= '9'; });
  return OwnWords(packed);
}

void OwnWords::put_back(JobSpec& spec) const {
  if (empty()) return;
  spec.name = name();
  put_back(spec.groups[0]);
}

void OwnWords::put_back(TaskGroup& group) const {
  if (empty()) return;
  std::vector<std::string>& words = words_of(group);
  for (std::string_view left = packed().substr(name().size() + 1); !left.empty();)
    left.remove_prefix(words.emplace_back(left.substr(0, left.find('\0'))).size() + 1);
}

}  // namespace muster
