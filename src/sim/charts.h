#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "sim/page.h"

namespace muster::sim {

// For text inside HTML or SVG.
[[nodiscard]] std::string escaped(std::string_view text);

// Inline SVG over the span of one run, coloured by queue. However long the run, each stays small.
class Charts {
 public:
  explicit Charts(const Run& run);

  [[nodiscard]] std::string legend() const;
  [[nodiscard]] std::string allocated() const;
  [[nodiscard]] std::string waiting() const;
  // Each attempt on its GPUs; if there are too many, how full each node was.
  [[nodiscard]] std::string timeline() const;

 private:
  using Series = std::vector<double>;  // A mean for each slice of the span.

  void spread(Series& series, Instant from, Instant until, double amount) const;
  [[nodiscard]] double x_of(Instant time) const;
  [[nodiscard]] double amount_of(const api::Task& task) const;
  [[nodiscard]] std::size_t colour_of(const api::Job& job) const;
  [[nodiscard]] std::string framed(const std::string& body, double height, std::string_view what) const;
  [[nodiscard]] std::string stacked(const std::vector<Series>& layers, double top,
                                    std::string_view what) const;
  [[nodiscard]] std::string attempts_on_gpus() const;
  [[nodiscard]] std::string load_of_nodes() const;

  const Run& run_;
  double span_;
  std::vector<std::string> coloured_;  // The busiest queues. The others share the last colour.
  std::vector<std::pair<std::string, double>> nodes_;
  std::map<std::string, std::size_t> node_numbers_;
  double capacity_ = 0;
};

}  // namespace muster::sim
