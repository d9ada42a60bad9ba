// The only file that includes yaml-cpp.
#include <fmt/core.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <sstream>
#include <utility>

#include "format/value.h"
#include "model/limits.h"

namespace muster::format {
namespace {

// An event handler can stop the parser only by throwing.
class TooLarge : public YAML::Exception {
 public:
  using YAML::Exception::Exception;
};

// Gives a map the members of those that it names under `<<`, where it has none of its own.
void apply_merges(Value& map) {
  const auto merge = std::ranges::find(map.items, "<<", &Value::key);
  if (merge == map.items.end()) return;
  const std::vector<Value> bases = merge->kind == Value::Kind::kList ? merge->items : std::vector{*merge};
  map.items.erase(merge);
  std::set<std::string> present;
  for (const Value& member : map.items) present.insert(member.key);
  for (const Value& base : bases) {
    for (const Value& member : base.items) {
      if (present.insert(member.key).second) map.items.push_back(member);
    }
  }
}

class Builder final : public YAML::EventHandler {
 public:
  explicit Builder(std::size_t most_values) : most_values_(most_values) {}
  void OnDocumentStart(const YAML::Mark&) override {}
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    add(fresh(Value::Kind::kNull, mark), anchor, mark);
  }
  void OnScalar(const YAML::Mark& mark, const std::string&, YAML::anchor_t anchor,
                const std::string& text) override {
    Value scalar = fresh(Value::Kind::kScalar, mark);
    scalar.text = text;
    add(std::move(scalar), anchor, mark);
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) throw YAML::Exception(mark, "an alias refers to what contains it");
    charge(found->second, open_.size(), mark);
    add(found->second, YAML::NullAnchor, mark);
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string&, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value) override {
    open_.push_back({.value = fresh(Value::Kind::kList, mark), .anchor = anchor, .mark = mark});
  }
  void OnMapStart(const YAML::Mark& mark, const std::string&, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value) override {
    open_.push_back({.value = fresh(Value::Kind::kMap, mark), .anchor = anchor, .mark = mark});
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

  [[nodiscard]] Value take() { return std::exchange(root_, {}); }

 private:
  struct Open {
    Value value;
    YAML::anchor_t anchor = YAML::NullAnchor;
    YAML::Mark mark;
    std::optional<Value> key;  // Read, and waiting for its value.
  };

  // Copies count too, so that aliases can't blow a small file up.
  void charge(const Value& value, std::size_t depth, const YAML::Mark& mark) {
    copied_bytes_ += value.text.size() + value.key.size();
    if (depth > limits::kNesting)
      throw TooLarge(mark, fmt::format("nested beyond the limit of {} levels", limits::kNesting));
    if (++values_ > most_values_ || copied_bytes_ > 4 * limits::kFileBytes) {
      throw TooLarge(mark, fmt::format("expands beyond the limit of {} values", most_values_));
    }
    for (const Value& item : value.items) charge(item, depth + 1, mark);
  }

  Value fresh(Value::Kind kind, const YAML::Mark& mark) {
    Value value{.kind = kind, .line = mark.line + 1};
    charge(value, open_.size(), mark);
    return value;
  }

  void close() {
    Open done = std::move(open_.back());
    open_.pop_back();
    apply_merges(done.value);
    add(std::move(done.value), done.anchor, done.mark);
  }

  void add(Value value, YAML::anchor_t anchor, const YAML::Mark& mark) {
    if (anchor != YAML::NullAnchor) {
      charge(value, 0, mark);
      anchors_[anchor] = value;
    }
    if (open_.empty()) {
      root_ = std::move(value);
      return;
    }
    Open& parent = open_.back();
    if (parent.value.kind == Value::Kind::kMap && !parent.key) {
      if (value.kind != Value::Kind::kScalar) throw YAML::Exception(mark, "a key must be plain text");
      parent.key = std::move(value);
      return;
    }
    if (parent.key) {
      value.key = std::move(parent.key->text);
      value.line = parent.key->line;
      parent.key.reset();
    }
    parent.value.items.push_back(std::move(value));
  }

  std::size_t most_values_;
  Value root_;
  std::vector<Open> open_;
  std::map<YAML::anchor_t, Value> anchors_;
  std::size_t values_ = 0;
  std::size_t copied_bytes_ = 0;
};

std::string hint_for(std::string_view text, int line) {
  const bool has_no_break_space = text.contains("\xC2\xA0");
  for (; line > 0 && text.contains('\n'); --line) text.remove_prefix(text.find('\n') + 1);
  const std::string_view faulty = text.substr(0, text.find('\n'));
  if (faulty.contains('\t')) return "YAML is indented with spaces, and this line has a tab";
  if (has_no_break_space)
    return "the file has no-break spaces, as text from a web page does; make them plain ones";
  if (faulty.contains(": *")) return "put a value that starts with * in quotes";
  if (faulty.contains(": {{")) return "put a value that starts with {{ in quotes";
  if (faulty.contains('{') && faulty.contains('['))
    return "inside {braces}, put a name like 'n[1-4]' in quotes";
  return "check the indentation, and put text that has `: ` or starts with a symbol in quotes";
}

}  // namespace

Result<Value> parse_yaml(std::string_view text, std::string_view source, std::size_t most_values) {
  // yaml-cpp itself handles byte-order marks, UTF-16 and CRLF, but not CR alone.
  const bool only_cr = text.contains('\r') && text.find('\n') >= text.size() - 1;
  std::string lines(text);
  if (only_cr) std::ranges::replace(lines, '\r', '\n');
  std::istringstream stream{lines};
  try {
    YAML::Parser parser(stream);
    Builder builder(most_values);
    parser.HandleNextDocument(builder);
    Value document = builder.take();
    // A last `---` with nothing after it is harmless.
    const bool more = parser.HandleNextDocument(builder);
    if (const Value second = builder.take(); second.kind != Value::Kind::kNull || (more && parser)) {
      return fail(ErrorCode::kInvalid,
                  fmt::format("{}:{}: more follows the end of the document", source, second.line),
                  "a file holds one YAML document");
    }
    return document;
  } catch (const TooLarge& problem) {
    return fail(ErrorCode::kTooLarge, fmt::format("{}:{}: {}", source, problem.mark.line + 1, problem.msg));
  } catch (const YAML::Exception& problem) {
    return fail(ErrorCode::kInvalid,
                fmt::format("{}:{}: not valid YAML: {}", source, problem.mark.line + 1, problem.msg),
                hint_for(lines, problem.mark.line));
  }
}

}  // namespace muster::format
