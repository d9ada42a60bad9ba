#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "format/value.h"
#include "model/error.h"

namespace muster::format {

// Follows one decoding and gathers its problems, so that a file is checked whole.
class Reader {
 public:
  enum class From : std::uint8_t {
    kPerson,  // An unknown key is a mistake.
    kFlags,   // Likewise, and keys are shown as flags.
    kMuster,  // An unknown key comes from a later version, and is skipped.
  };

  explicit Reader(From from, std::string source = {}) : from_(from), source_(std::move(source)) {}

  // Names the field being read in problems, for as long as it lives.
  class InField {
   public:
    InField(Reader& reader, std::string_view name) : reader_(reader), outer_(reader.field_) {
      reader.field_ = name;
    }
    InField(const InField&) = delete;
    InField& operator=(const InField&) = delete;
    ~InField() { reader_.field_ = outer_; }

   private:
    Reader& reader_;
    std::string_view outer_;
  };

  void problem(const Value& at, const Error& error);

  // Whether the value is of that kind. If not, that is a problem.
  bool expect(const Value& value, Value::Kind kind);

  // Whether no key is repeated. If one is, that is a problem.
  bool expect_distinct_keys(const Value& map);

  [[nodiscard]] bool strict() const { return from_ != From::kMuster; }
  [[nodiscard]] std::size_t problems() const { return count_; }

  // One problem as it is; several, a line each.
  [[nodiscard]] Result<> result() const;

 private:
  From from_;
  std::string source_;
  std::string_view field_;
  std::vector<Error> first_problems_;
  std::size_t count_ = 0;
};

// gpu_type becomes --gpu-type.
[[nodiscard]] std::string flag_name(std::string_view field);

}  // namespace muster::format
