#include "format/slurm_topology.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "format/ranges.h"
#include "format/sheet.h"
#include "format/units.h"
#include "model/limits.h"
#include "model/text.h"

namespace muster::format {
namespace {

// A switch or a block.
struct Entry {
  int line = 0;
  std::string name;
  std::vector<std::string> nodes;
  std::vector<std::string> switches;
  const Entry* parent = nullptr;
  std::size_t height = 0;
};

// The names of the levels, and for each entry that has nodes those of its domains. The innermost first.
struct Layout {
  std::vector<std::string> levels;
  std::vector<std::pair<const Entry*, std::vector<std::string>>> paths;
};

std::unexpected<Error> at_line(int line, const std::string& message, std::string hint = {}) {
  return fail(ErrorCode::kInvalid, fmt::format("{}: {}", line, message), std::move(hint));
}

// The KEY=VALUE words of a line, with the keys in lower case.
Result<std::map<std::string, std::string>> settings_of(std::string line) {
  std::erase(line, '"');
  std::ranges::replace(line, '\t', ' ');
  for (const std::string_view loose : {" =", "= ", ", "}) {
    for (std::size_t at = line.find(loose); at != std::string::npos;
         at = line.find(loose, at - (at > 0 ? 1 : 0)))
      line.erase(at + loose.find(' '), 1);
  }
  static const std::vector<std::string> kKeys{"SwitchName", "Switches",  "Nodes",
                                              "LinkSpeed",  "BlockName", "BlockSizes"};
  std::map<std::string, std::string> settings;
  for (const std::string_view word : split(line, ' ')) {
    const std::string_view key = word.substr(0, word.find('='));
    if (key == word) return fail(ErrorCode::kInvalid, in_quotes(word) + " is not of the form KEY=VALUE");
    if (std::ranges::count(kKeys, lower_case(key), lower_case) == 0)
      return fail(ErrorCode::kInvalid, "unknown key " + in_quotes(key), suggest(key, kKeys));
    if (!settings.emplace(lower_case(key), word.substr(key.size() + 1)).second)
      return fail(ErrorCode::kInvalid, in_quotes(key) + " is given twice");
  }
  return settings;
}

class TopologyFile {
 public:
  Result<Layout> read(std::string_view text) {
    std::string statement;
    for (int line = 1, first = 1; !text.empty(); ++line) {
      const std::string_view whole = text.substr(0, text.find('\n'));
      text.remove_prefix(std::min(whole.size() + 1, text.size()));
      statement += trimmed(whole.substr(0, whole.find('#')));
      const bool goes_on = statement.ends_with('\\');
      if (goes_on) statement.pop_back();
      if (goes_on && !text.empty()) continue;
      if (const Result<> added = add(std::exchange(statement, {}), first); !added)
        return at_line(first, added.error().message, added.error().hint);
      first = line + 1;
    }
    if (entries_.empty()) return at_line(1, "it names no switch and no block");
    return has_blocks_ ? layout_of_blocks() : layout_of_switches();
  }

 private:
  Result<> add(std::string statement, int line) {
    Result<std::map<std::string, std::string>> read = settings_of(std::move(statement));
    MUSTER_TRY(read);
    std::map<std::string, std::string>& settings = *read;
    if (const auto sizes = settings.extract("blocksizes")) MUSTER_TRY(set_sizes(sizes.mapped()));
    if (settings.empty()) return {};
    const bool is_block = settings.contains("blockname");
    if (is_block == settings.contains("switchname"))
      return fail(ErrorCode::kInvalid, "a line needs either SwitchName or BlockName");
    if (!entries_.empty() && is_block != has_blocks_)
      return fail(ErrorCode::kInvalid, "the file has both switches and blocks", "keep one kind");
    has_blocks_ = is_block;
    if (is_block ? settings.contains("switches")
                 : settings.contains("nodes") == settings.contains("switches"))
      return fail(ErrorCode::kInvalid,
                  is_block ? "a block has only Nodes" : "a switch has either Nodes or Switches");

    Entry entry{.line = line, .name = settings[is_block ? "blockname" : "switchname"]};
    if (entry.name.empty()) return fail(ErrorCode::kInvalid, "the name is empty");
    MUSTER_TRY(read_names(settings["nodes"], entry.nodes));
    MUSTER_TRY(read_names(settings["switches"], entry.switches));
    if (const auto [first, added] = by_name_.emplace(entry.name, entries_.size()); !added) {
      return fail(ErrorCode::kInvalid, fmt::format("{} is already defined on line {}", in_quotes(entry.name),
                                                   entries_[first->second].line));
    }
    entries_.push_back(std::move(entry));
    return {};
  }

  Result<> read_names(const std::string& list, std::vector<std::string>& into) {
    if (list.empty()) return {};
    Result<std::vector<std::string>> names = parse_host_list(list);
    if (!names)
      return fail(names.error().code, fmt::format("{}: {}", in_quotes(list), names.error().message));
    into = std::move(*names);
    names_read_ += into.size();
    if (names_read_ <= limits::kTopologyNames) return {};
    return fail(ErrorCode::kTooLarge, fmt::format("beyond the limit of {} names", limits::kTopologyNames));
  }

  Result<> set_sizes(const std::string& list) {
    for (const std::string_view text : split(list, ',')) {
      const Result<std::int64_t> size = parse_integer(text, 1, limits::kNodes);
      MUSTER_TRY(size);
      const std::int64_t last = sizes_.empty() ? 0 : sizes_.back();
      if (last > 0 && (*size <= last || *size % last != 0 ||
                       !std::has_single_bit(static_cast<std::uint64_t>(*size / last)))) {
        return fail(ErrorCode::kInvalid,
                    fmt::format("the block size {} is not {} times a power of two", *size, last));
      }
      sizes_.push_back(*size);
    }
    return {};
  }

  // Each larger size joins so many neighbouring blocks.
  [[nodiscard]] Result<Layout> layout_of_blocks() const {
    Layout layout{.levels = {"block"}};
    for (std::size_t size = 1; size < sizes_.size(); ++size)
      layout.levels.push_back(fmt::format("block{}", sizes_[size]));
    std::map<std::string_view, const Entry*> homes;
    for (std::size_t at = 0; at < entries_.size(); ++at) {
      const Entry& block = entries_[at];
      for (const std::string& node : block.nodes) {
        if (const auto [home, added] = homes.emplace(node, &block); !added)
          return at_line(block.line,
                         fmt::format("node {} is already in the block {}", node, home->second->name));
      }
      std::vector<std::string> path{block.name};
      for (std::size_t size = 1; size < sizes_.size(); ++size) {
        const auto blocks = static_cast<std::size_t>(sizes_[size] / sizes_[0]);
        const std::size_t first = at - (at % blocks);
        path.push_back(fmt::format("{}-{}", entries_[first].name,
                                   entries_[std::min(first + blocks, entries_.size()) - 1].name));
      }
      layout.paths.emplace_back(&block, std::move(path));
    }
    return layout;
  }

  // A switch may have several parents, as in a fat tree. The first stands for them all.
  Result<> link_switches() {
    for (const Entry& entry : entries_) {
      for (const std::string& name : entry.switches) {
        const auto child = by_name_.find(name);
        if (child == by_name_.end()) return at_line(entry.line, "there is no switch " + in_quotes(name));
        if (entries_[child->second].parent == nullptr) entries_[child->second].parent = &entry;
      }
    }
    for (std::size_t round = 0;; ++round) {
      const Entry* raised = nullptr;
      for (Entry& entry : entries_) {
        for (const std::string& name : entry.switches) {
          const std::size_t above_child = entries_[by_name_.at(name)].height + 1;
          if (above_child > entry.height) raised = &entry;
          entry.height = std::max(entry.height, above_child);
        }
      }
      if (raised == nullptr) return {};
      if (raised->height >= limits::kLevels || round == limits::kLevels) {
        return at_line(raised->line, fmt::format("beneath {}, switches form a loop or over {} levels",
                                                 in_quotes(raised->name), limits::kLevels));
      }
    }
  }

  Result<Layout> layout_of_switches() {
    MUSTER_TRY(link_switches());
    constexpr std::array kNames{"leaf", "spine", "core"};
    Layout layout;
    const std::size_t top = std::ranges::max_element(entries_, {}, &Entry::height)->height;
    for (std::size_t height = 0; height <= top; ++height)
      layout.levels.push_back(height < kNames.size() ? kNames.at(height) : fmt::format("tier{}", height + 1));
    for (const Entry& leaf : entries_) {
      if (leaf.nodes.empty()) continue;
      // Where a branch skips a level, the switch below stands for that too.
      std::vector<std::string> path;
      for (const Entry* at = &leaf; path.size() <= top; path.push_back(at->name)) {
        if (at->parent != nullptr && at->parent->height == path.size()) at = at->parent;
      }
      layout.paths.emplace_back(&leaf, std::move(path));
    }
    return layout;
  }

  std::vector<Entry> entries_;
  std::map<std::string, std::size_t> by_name_;
  std::vector<std::int64_t> sizes_;
  std::size_t names_read_ = 0;
  bool has_blocks_ = false;
};

}  // namespace

Result<> import_topology(std::string_view text, const std::string& source, Config& config) {
  TopologyFile file;
  const Result<Layout> layout = file.read(saved_text(text));
  if (!layout) return fail(layout.error().code, source + ":" + layout.error().message, layout.error().hint);
  const std::vector<std::string> own(layout->levels.rbegin(), layout->levels.rend());
  if (config.topology.empty()) config.topology = own;
  if (config.topology.size() < own.size()) {
    return fail(ErrorCode::kInvalid,
                fmt::format("{}: it has {} ({}), but `topology` names {}", source,
                            counted(std::ssize(own), "level"), joined(own, ", "), config.topology.size()),
                "name them all, or leave `topology` out");
  }
  // Its levels keep their own names if `topology` has those, and else are the first that it lists.
  const bool keeps_names = std::ranges::all_of(
      own, [&](const std::string& level) { return std::ranges::count(config.topology, level) > 0; });
  const std::vector<std::string>& names = keeps_names ? own : config.topology;
  for (const auto& [entry, path] : layout->paths) {
    Labels labels;
    for (std::size_t level = 0; level < own.size(); ++level)
      labels[names[level]] = path[own.size() - 1 - level];
    for (const std::string& node : entry->nodes) config.imported_labels.emplace(node, labels);
  }
  return {};
}

}  // namespace muster::format
