#include "format/gpu_model.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "format/units.h"

namespace muster::format {

std::string gpu_model(std::string_view product) {
  constexpr std::array<std::string_view, 4> kBrands{"nvidia", "tesla", "geforce", "quadro"};
  constexpr std::array<std::string_view, 3> kVariants{"ti", "super", "ada"};
  std::string name = lower_case(product);
  std::ranges::replace_if(name, [](unsigned char letter) { return std::isalnum(letter) == 0; }, ' ');

  // The words up to the first with a digit name the model. What follows is its packaging, bar a few.
  std::string model;
  bool numbered = false;
  for (const std::string_view word : split(name, ' ')) {
    if (numbered ? std::ranges::count(kVariants, word) > 0 : std::ranges::count(kBrands, word) == 0)
      model += word;
    numbered |= word.find_first_of("0123456789") != std::string_view::npos;
  }
  return model.empty() ? "gpu" : model;
}

}  // namespace muster::format
