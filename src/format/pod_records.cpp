#include <array>

#include "format/records.h"

namespace muster::format {

using namespace std::string_view_literals;

Names names_of(Tag<Requirement::Test>) {
  static constexpr std::array kNames{"in"sv, "not_in"sv, "exists"sv, "absent"sv, "above"sv, "below"sv};
  return kNames;
}

Names names_of(Tag<Tie::Kind>) {
  static constexpr std::array kNames{"near"sv, "apart"sv, "even"sv};
  return kNames;
}

const Record& record_of(Tag<Requirement>) {
  using T = Requirement;
  static const Record kRecord{"Requirement",
                              {field<&T::key>("key"), field<&T::test>("test"), field<&T::values>("values")}};
  return kRecord;
}

const Record& record_of(Tag<Tie>) {
  using T = Tie;
  static const Record kRecord{"Tie",
                              {field<&T::kind>("kind"), field<&T::pods>("pods"), field<&T::key>("key"),
                               field<&T::max_skew>("max_skew"), field<&T::min_domains>("min_domains"),
                               field<&T::among>("among"), field<&T::tolerated>("tolerated")}};
  return kRecord;
}

const Record& record_of(Tag<PodRules>) {
  using T = PodRules;
  static const Record kRecord{
      "PodRules", {field<&T::nodes>("nodes"), field<&T::ties>("ties"), field<&T::stack>("stack")}};
  return kRecord;
}

const Record& record_of(Tag<Pod>) {
  static const Record kRecord{
      "Pod", {field<&Pod::name>("name"), field<&Pod::uid>("uid"), field<&Pod::labels>("labels")}};
  return kRecord;
}

const Record& record_of(Tag<Pods>) {
  using T = Pods;
  static const Record kRecord{
      "Pods",
      {field<&T::space>("namespace"), field<&T::gang>("gang"), field<&T::members>("members"),
       field<&T::digest>("digest"), field<&T::never_evicts>("never_evicts"),
       field<&T::in_one_domain>("in_one_domain")}};
  return kRecord;
}

const Record& record_of(Tag<KubernetesRules>) {
  using T = KubernetesRules;
  static const Record kRecord{
      "KubernetesRules",
      {field<&T::namespaces>("namespaces"), field<&T::scheduler_names>("scheduler_names"),
       field<&T::labels>("labels"), field<&T::replace_within>("replace_within"),
       field<&T::connections>("connections")}};
  return kRecord;
}

}  // namespace muster::format
