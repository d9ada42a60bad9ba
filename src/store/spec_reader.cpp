#include "store/spec_reader.h"

#include <utility>

#include "format/records.h"

namespace muster::store {
namespace {

// Takes that lead off the front, and the string or the list of strings after it, which it returns. Else it
// takes nothing.
std::string_view take_value_after(std::string_view lead, std::string_view& json) {
  if (!json.starts_with(lead)) return {};
  bool in_string = false;
  for (std::size_t at = lead.size(); at < json.size(); ++at) {
    if (json[at] == '\\') {
      ++at;
      continue;
    }
    if (json[at] == '"') in_string = !in_string;
    if (in_string || json[at] != (json[lead.size()] == '[' ? ']' : '"')) continue;
    return std::exchange(json, json.substr(at + 1)).substr(lead.size(), at + 1 - lead.size());
  }
  return {};
}

template <class T>
bool read_into(T& into, std::string_view json) {
  Result<T> value = json.empty() ? T() : format::from_json<T>(json);
  if (value) into = std::move(*value);
  return value.has_value();
}

}  // namespace

Result<> SpecReader::give(Job& job, std::string_view json) {
  OwnWords words = own_words_in(json, job.owner.uid);
  const bool could_be_known = !words.empty();
  if (const auto known = could_be_known ? known_.find(rest_) : known_.end(); known != known_.end()) {
    job.spec = known->second.spec;
    job.words = std::move(words);
    job.owner.groups.share_with(known->second.groups);
    return {};
  }
  Result<JobSpec> spec = format::from_json<JobSpec>(json);
  MUSTER_TRY(spec);
  pool_.give(job, std::move(*spec));
  if (could_be_known && !job.words.empty()) remember(job);
  return {};
}

OwnWords SpecReader::own_words_in(std::string_view json, Uid owner) {
  // No string can hold this, since its quotes would be escaped.
  constexpr std::string_view kToCommand = R"(,"groups":[{"command":)";
  const std::string_view name = take_value_after(R"({"name":)", json);
  const std::string_view before = json.substr(0, json.find(kToCommand));
  json.remove_prefix(before.size());
  const std::string_view command = take_value_after(kToCommand, json);
  const std::string_view script = take_value_after(R"(,"script":)", json);
  const std::string_view arguments = take_value_after(R"(,"arguments":)", json);

  TaskGroup& group = sketch_.groups.front();
  if (name.empty() || command.empty() || !read_into(sketch_.name, name) ||
      !read_into(group.command.words, command) || !read_into(group.arguments, arguments))
    return {};
  OwnWords words = OwnWords::take_from(sketch_);
  if (!group.arguments.empty()) return {};

  rest_ = std::to_string(std::to_underlying(owner));
  const auto add = [this](std::string_view part) { rest_.append(1, '\0').append(part); };
  for (const std::string_view part : {std::string_view(sketch_.name), before, script, json}) add(part);
  for (const std::string& program : group.command.words) add(program);
  return words;
}

void SpecReader::remember(const Job& job) {
  constexpr std::size_t kMostBytes = std::size_t{16} << 20;
  bytes_known_ += rest_.size();
  if (bytes_known_ > kMostBytes) {
    known_.clear();
    bytes_known_ = rest_.size();
  }
  known_.emplace(rest_, Known{.spec = job.spec, .groups = job.owner.groups});
}

}  // namespace muster::store
