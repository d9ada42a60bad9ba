#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>

#include "model/spec_pool.h"

namespace muster::store {

// Turns stored specs back into shared ones. Those of a sweep differ only in their own words, so the rest of
// their text is parsed once.
class SpecReader {
 public:
  // Gives the job that spec, as SpecPool would.
  [[nodiscard]] Result<> give(Job& job, std::string_view json);

 private:
  struct Known {
    std::shared_ptr<const JobSpec> spec;
    SharedList<std::string> groups;  // Its owner's.
  };

  // Leaves all the rest in `rest_`. Empty if the text has none, or is not laid out as this version writes it.
  [[nodiscard]] OwnWords own_words_in(std::string_view json, Uid owner);
  void remember(const Job& job);

  SpecPool pool_;
  std::unordered_map<std::string, Known> known_;  // By the rest.
  std::size_t bytes_known_ = 0;
  std::string rest_;
  JobSpec sketch_{.groups = std::vector<TaskGroup>(1)};
};

}  // namespace muster::store
