// Prices, budgets, and what has been spent of them.
#include <array>

#include "format/records.h"

namespace muster::format {

using namespace std::string_view_literals;

namespace {

// 80, or 80%.
constexpr Type kPercentage = [] {
  Type type = kType<int>;
  type.read = [](Reader& reader, const Value& value, void* into) {
    Value number = value;
    if (number.text.ends_with('%')) number.text.pop_back();
    kType<int>.read(reader, number, into);
  };
  return type;
}();

}  // namespace

Names names_of(Tag<Term>) {
  static constexpr std::array kNames{"day"sv, "week"sv, "month"sv, "quarter"sv, "year"sv};
  return kNames;
}

Names names_of(Tag<WhenSpent>) {
  static constexpr std::array kNames{"warn"sv, "serve_last"sv, "stop"sv};
  return kNames;
}

Names names_of(Tag<BudgetState>) {
  static constexpr std::array kNames{"open"sv, "near"sv, "spent"sv};
  return kNames;
}

const Record& record_of(Tag<Prices>) {
  static const Record kRecord{"Prices",
                              {field<&Prices::currency>("currency"), field<&Prices::hourly>("prices")}};
  return kRecord;
}

const Record& record_of(Tag<Budget>) {
  using T = Budget;
  static const Record kRecord{
      "BudgetConfig",
      {field<&T::queue>("queue"), field<&T::user>("user"), field<&T::each_user>("each_user"),
       field<&T::gpu_hours>("gpu_hours"), field<&T::cost>("cost"), field<&T::per>("per"),
       make_field("warn_at", {}, kPercentage, MemberOf<&T::warn_at>::step),
       field<&T::when_spent>("when_spent")}};
  return kRecord;
}

const Record& record_of(Tag<BudgetStatus>) {
  using T = BudgetStatus;
  static const Record kRecord{
      "Budget",
      {field<&T::queue>("queue", "Empty for the whole cluster"),
       field<&T::user>("user", "Empty for all together"), field<&T::per>("per"),
       field<&T::when_spent>("when_spent"),
       field<&T::is_money>("is_money", "If not, the amounts are GPU hours"), field<&T::currency>("currency"),
       field<&T::amount>("amount"), field<&T::spent>("spent", "With what runs, until now"),
       field<&T::state>("state"), field<&T::since>("since"),
       field<&T::until>("until", "When it begins anew")}};
  return kRecord;
}

const Record& record_of(Tag<Spending>) {
  using T = Spending;
  static const Record kRecord{
      "Spending",
      {field<&T::queue>("queue"), field<&T::user>("user"), field<&T::gpu_type>("gpu_type"),
       field<&T::pool>("pool"), field<&T::as_of>("as_of"), field<&T::gpus>("gpus"), field<&T::cpus>("cpus")}};
  return kRecord;
}

}  // namespace muster::format
