#include "kube/annotations.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "format/dates.h"
#include "format/records.h"
#include "format/units.h"
#include "kube/objects.h"
#include "model/text.h"

namespace muster::kube {
namespace {

// The others are the pod's own matter, or need an agent.
constexpr std::array kJobFields{"name",        "queue",      "priority", "project",  "comment",
                                "node_set",    "time",       "begin",    "max_wait", "checkpoint",
                                "preemptible", "within_for", "deadline", "optimize"};
constexpr std::array kGroupFields{"within",         "segment",         "spread",
                                  "gpu_type",       "prefer_gpu_type", "mix_gpu_types",
                                  "min_gpu_memory", "resources",       "ends_job"};
constexpr std::array kReadElsewhere{"gang", "gang_size", "job"};

template <class T>
Result<> decode_each(const Labels& fields, T& into) {
  for (const auto& [name, given] : fields) {
    const Result<format::Date> date =
        name == "begin" && given.contains('-') ? format::parse_date(given) : fail(ErrorCode::kInvalid, "");
    const std::string text = date ? std::to_string(date->at.time_since_epoch() / 1s) : given;
    const std::string source = fmt::format("annotation {}{}", kOwnPrefix, name);
    const bool is_structured =
        (text.starts_with('{') || text.starts_with('[')) && name != "comment" && name != "name";
    const Result<format::Value> value =
        is_structured ? format::parse_yaml(text, source)
                      : format::Value{.kind = format::Value::Kind::kScalar, .text = text};
    MUSTER_TRY(value);
    const format::Field& field =
        *std::ranges::find(record_of(format::Tag<T>{}).fields, name, &format::Field::name);
    format::Reader reader(format::Reader::From::kPerson);
    field.type->read(reader, *value, field.locate(&into));
    if (const Result<> read = reader.result(); !read)
      return fail(ErrorCode::kInvalid, fmt::format("{}: {}", source, read.error().message),
                  name == "resources" ? "write it like {matlab: 1}" : read.error().hint);
  }
  return {};
}

}  // namespace

Result<Annotated> fields_in(std::initializer_list<const Labels*> annotations) {
  Annotated found;
  for (const Labels* given : annotations) {
    for (const auto& [key, value] : *given) {
      if (!key.starts_with(kOwnPrefix)) continue;
      std::string name = key.substr(kOwnPrefix.size());
      std::ranges::replace(name, '-', '_');
      if (std::ranges::count(kJobFields, name) > 0) {
        found.of_job.emplace(name, format::trimmed(value));
      } else if (std::ranges::count(kGroupFields, name) > 0) {
        found.of_group.emplace(name, format::trimmed(value));
      } else if (std::ranges::count(kReadElsewhere, name) == 0) {
        std::vector<std::string> known(kJobFields.begin(), kJobFields.end());
        known.insert(known.end(), kGroupFields.begin(), kGroupFields.end());
        known.insert(known.end(), {"gang", "gang_size"});
        return fail(ErrorCode::kInvalid, "muster knows no annotation " + in_quotes(key),
                    suggest(name, known));
      }
    }
  }
  return found;
}

Result<> set_fields(const Labels& fields, JobSpec& spec) { return decode_each(fields, spec); }

Result<> set_fields(const Labels& fields, TaskGroup& group) {
  MUSTER_TRY(decode_each(fields, group));
  for (std::vector<std::string>* models : {&group.gpu_type, &group.placing.prefer_gpu_type})
    std::ranges::transform(*models, models->begin(), format::lower_case);
  return {};
}

}  // namespace muster::kube
