#include "format/pipeline_file.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <ranges>
#include <span>
#include <utility>

#include "format/units.h"
#include "format/workflow_records.h"
#include "model/text.h"

namespace muster::format {
namespace {

using Kind = Value::Kind;

std::vector<std::string> names_in(const Environment& values) {
  const auto names = std::views::keys(values);
  return {names.begin(), names.end()};
}

// The letters of the flags after which that program takes code, if it is an interpreter that we know.
std::string_view code_flags_of(std::string_view word) {
  const std::string_view name = word.substr(word.rfind('/') + 1);
  const bool is_a_shell = name.ends_with("sh") && name.size() <= 4 && !name.contains('.');
  if (is_a_shell || name.starts_with("python")) return "c";
  if (name == "node") return "ep";
  return name == "perl" || name == "ruby" || name == "Rscript" || name == "julia" ? "eE" : "";
}

// The last word of `bash -o errexit -c -- CODE`, of `env python -W ignore -c CODE`, or of `perl -ne CODE`.
const Value* inline_code_in(std::span<const Value> words) {
  constexpr std::array kFlagsWithValues = {"-O", "-W", "-X"};
  std::string_view letters;
  bool is_next = false;
  for (std::size_t at = 0; at < words.size(); ++at) {
    const std::string& word = words[at].text;
    if (letters.empty() || !(word.starts_with('-') || word.starts_with('+'))) {
      if (is_next) return &words[at];
      letters = code_flags_of(word);
      continue;
    }
    is_next |=
        word == "--eval" || (!word.starts_with("--") && word.find_first_of(letters) != std::string::npos);
    if (word.ends_with('o') || std::ranges::count(kFlagsWithValues, word) > 0) ++at;
  }
  return nullptr;
}

// Fills in one job's values.
class Filler {
 public:
  Filler(Reader& reader, const Environment& values) : reader_(reader), values_(values) {}

  void fill(Value& value) {
    const Value* inline_code = value.key == "command" ? inline_code_in(value.items) : nullptr;
    for (Value& item : value.items) {
      const bool is_code = item.key == "script" || (item.key == "command" && item.kind == Kind::kScalar) ||
                           &item == inline_code;
      if (item.kind == Kind::kScalar) {
        fill_text(item, is_code);
      } else {
        fill(item);
      }
    }
  }

 private:
  // In code, any other may be for a template of the program's own.
  [[nodiscard]] bool is_near_a_parameter(const std::string& name) const {
    return name.size() > 3 && suggest(name, names_in(values_)).starts_with("did you mean");
  }

  void fill_text(Value& scalar, bool is_code) {
    std::string& text = scalar.text;
    for (std::size_t open = 0; (open = text.find("{{", open)) != std::string::npos;) {
      const std::size_t close = text.find("}}", open);
      const std::string name(close == std::string::npos
                                 ? ""
                                 : trimmed(std::string_view(text).substr(open + 2, close - open - 2)));
      const auto value = values_.find(name);
      if (value != values_.end() && !is_code) {
        text.replace(open, close + 2 - open, value->second);
        open += value->second.size();
        continue;
      }
      if (value != values_.end()) {
        reader_.problem(scalar,
                        {.message = fmt::format("{{{{ {} }}}} would become part of a program's text", name),
                         .hint = fmt::format(R"(it is a variable there: write "${}")", name)});
      } else if (is_identifier(name) && (!is_code || is_near_a_parameter(name))) {
        reader_.problem(scalar, {.message = "there is no parameter " + in_quotes(name),
                                 .hint = suggest(name, names_in(values_))});
      }
      open += 2;
    }
  }

  Reader& reader_;
  const Environment& values_;
};

class PipelineReader {
 public:
  PipelineReader(const Value& document, const std::string& source)
      : document_(document), reader_(Reader::From::kPerson, source) {}

  Result<PipelineFile> read(const Environment& overrides) {
    if (!reader_.expect(document_, Kind::kMap) || !reader_.expect_distinct_keys(document_)) return failure();
    const std::vector<std::string> keys{"name", "parameters", "defaults", "schedule", "jobs"};
    for (const Value& member : document_.items) {
      if (std::ranges::count(keys, member.key) == 0)
        reader_.problem(
            member, {.message = "unknown key " + in_quotes(member.key), .hint = suggest(member.key, keys)});
    }
    read_member("name", file_.pipeline.name);
    read_member("schedule", file_.schedule);
    read_parameters(overrides);
    const Value* defaults = member("defaults", Kind::kMap);
    if (const Value* jobs = member("jobs", Kind::kList)) {
      for (const Value& job : jobs->items) read_sweep(job, defaults);
    }
    if (reader_.problems() > 0) return failure();
    if (const auto graph = PipelineGraph::of(file_.pipeline); !graph) {
      const auto& [job, error] = graph.error();
      reader_.problem(
          {.line = file_.lines[job]},
          {.code = error.code,
           .message = fmt::format("job {}: {}", in_quotes(file_.pipeline.jobs[job].label()), error.message),
           .hint = error.hint});
      return failure();
    }
    return std::move(file_);
  }

 private:
  [[nodiscard]] std::unexpected<Error> failure() const { return std::unexpected(reader_.result().error()); }

  const Value* member(std::string_view key, Kind kind) {
    const Value* found = document_.find(key);
    const Reader::InField scope(reader_, key);
    return found != nullptr && found->kind != Kind::kNull && reader_.expect(*found, kind) ? found : nullptr;
  }

  template <class T>
  void read_member(std::string_view key, T& into) {
    const Reader::InField scope(reader_, key);
    if (const Value* found = document_.find(key); found != nullptr && found->kind != Kind::kNull)
      Codec<T>::read(reader_, *found, into);
  }

  void check_name(const Value& entry) {
    if (is_identifier(entry.key) && !entry.key.starts_with("MUSTER_")) return;
    reader_.problem(entry, {.message = in_quotes(entry.key) + " can't be the name of a variable",
                            .hint = "use letters, digits and underscores"});
  }

  void read_parameters(const Environment& overrides) {
    Environment& parameters = file_.pipeline.parameters;
    read_member("parameters", parameters);
    const Value* given = document_.find("parameters");
    for (const Value& entry :
         given == nullptr || given->kind != Kind::kMap ? std::span<const Value>() : given->items) {
      check_name(entry);
      if (entry.kind == Kind::kNull && !overrides.contains(entry.key))
        reader_.problem(entry, {.message = fmt::format("parameter '{}' has no value", entry.key),
                                .hint = fmt::format("give it with --set {}=VALUE", entry.key)});
    }
    for (const auto& [name, value] : overrides) {
      if (!parameters.contains(name))
        reader_.problem({}, {.message = "there is no parameter " + in_quotes(name),
                             .hint = suggest(name, names_in(parameters))});
      parameters[name] = value;
    }
  }

  // One without values, if there is no matrix.
  std::vector<Environment> combinations_of(const Value* matrix) {
    std::vector<Environment> all(1);
    if (matrix == nullptr) return all;
    const Reader::InField scope(reader_, "matrix");
    if (!reader_.expect(*matrix, Kind::kMap) || !reader_.expect_distinct_keys(*matrix)) return {};
    for (Value axis : matrix->items) {
      check_name(axis);
      if (!reader_.expect(axis, Kind::kList)) return {};
      Filler(reader_, file_.pipeline.parameters).fill(axis);
      if (axis.items.empty())
        reader_.problem(axis, {.message = fmt::format("{} has no values", in_quotes(axis.key))});
      if (all.size() * axis.items.size() > limits::kPipelineJobs)
        return std::vector<Environment>(limits::kPipelineJobs + 1);
      for (const Environment& partial : std::exchange(all, {})) {
        for (const Value& value : axis.items) {
          if (!reader_.expect(value, Kind::kScalar)) return {};
          all.emplace_back(partial)[axis.key] = value.text;
        }
      }
    }
    return all;
  }

  // A map of the job's own, such as `env`, adds to the usual one.
  static Value with_defaults(Value job, const Value* defaults) {
    std::erase_if(job.items, [](const Value& member) { return member.key == "matrix"; });
    for (const Value& usual : defaults == nullptr ? std::span<const Value>() : defaults->items) {
      const auto own = std::ranges::find(job.items, usual.key, &Value::key);
      if (own == job.items.end()) {
        job.items.push_back(usual);
      } else if (own->kind == Kind::kMap && usual.kind == Kind::kMap) {
        *own = with_defaults(std::move(*own), &usual);
      }
    }
    return job;
  }

  void read_sweep(const Value& entry, const Value* defaults) {
    if (is_too_large_ || !reader_.expect(entry, Kind::kMap)) return;
    for (const char* key : {"needs", "depends_on", "dependencies"}) {
      if (const Value* foreign = entry.find(key)) {
        reader_.problem(*foreign,
                        {.message = "unknown key " + in_quotes(key), .hint = "did you mean 'after'?"});
        return;
      }
    }
    const std::vector<Environment> combinations = combinations_of(entry.find("matrix"));
    is_too_large_ = file_.pipeline.jobs.size() + combinations.size() > limits::kPipelineJobs;
    if (is_too_large_) {
      reader_.problem(entry,
                      {.code = ErrorCode::kTooLarge,
                       .message = fmt::format("a pipeline may have up to {} jobs", limits::kPipelineJobs),
                       .hint = "an array counts as one"});
      return;
    }
    const Value pattern = with_defaults(entry, defaults);
    const std::size_t problems_before = reader_.problems();
    for (const Environment& own : combinations) {
      Environment values = own;
      values.insert(file_.pipeline.parameters.begin(), file_.pipeline.parameters.end());
      Value filled = pattern;
      Filler(reader_, values).fill(filled);
      PipelineJob& job = file_.pipeline.jobs.emplace_back(PipelineJob{.matrix = own});
      file_.lines.push_back(entry.line);
      if (reader_.problems() == problems_before) Codec<PipelineJob>::read(reader_, filled, job);
      if (reader_.problems() > problems_before) return;  // The others would only repeat it.
    }
  }

  const Value& document_;
  Reader reader_;
  PipelineFile file_;

  bool is_too_large_ = false;
};

}  // namespace

Result<PipelineFile> read_pipeline(const Value& document, const std::string& source,
                                   const Environment& overrides) {
  return PipelineReader(document, source).read(overrides);
}

}  // namespace muster::format
