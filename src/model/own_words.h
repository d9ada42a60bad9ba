#pragma once

#include <memory>
#include <string_view>

#include "model/job_spec.h"

namespace muster {

// What tells a job from the others of a sweep: its name, and the arguments of its program or script. Packed
// into one block, so that those jobs can share all the rest.
class OwnWords {
 public:
  OwnWords() = default;
  OwnWords(const OwnWords& other);
  OwnWords(OwnWords&&) noexcept = default;
  OwnWords& operator=(OwnWords other) noexcept;
  ~OwnWords() = default;

  // Leaves the spec no arguments, and a name without digits, which is what run times are learned by. Takes
  // nothing from one of several groups, or with very long arguments.
  [[nodiscard]] static OwnWords take_from(JobSpec& spec);
  void put_back(JobSpec& spec) const;
  void put_back(TaskGroup& group) const;

  [[nodiscard]] bool empty() const { return block_ == nullptr; }
  // Requires: it is not empty.
  [[nodiscard]] std::string_view name() const { return packed().data(); }  // NOLINT(*-data-usage): to a NUL.

 private:
  explicit OwnWords(std::string_view packed);
  // Each word ends in a NUL, which none may contain.
  [[nodiscard]] std::string_view packed() const;

  std::unique_ptr<char[]> block_;  // NOLINT(*-avoid-c-arrays): two bytes of length, and then the words.
};

}  // namespace muster
