#include "sim/charts.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "format/records.h"
#include "model/policy.h"
#include "model/text.h"

namespace muster::sim {
namespace {

constexpr double kLeft = 90;
constexpr double kWidth = 960;
constexpr std::size_t kSlices = 240;
constexpr double kSliceWidth = kWidth / kSlices;
// Paul Tol's "bright" scheme, which the colour-blind can tell apart.
constexpr std::array kColours{"#4477aa", "#ee6677", "#228833", "#ccbb44", "#66ccee", "#aa3377", "#bbbbbb"};

std::string label_at(double y, std::string_view text) {
  return fmt::format(R"(<text x="{}" y="{:.1f}" dy="4" text-anchor="end">{}</text>)", kLeft - 8, y,
                     escaped(text.substr(0, 13)));
}

}  // namespace

std::string escaped(std::string_view text) {
  std::string safe;
  for (const char letter : text) {
    safe += std::string_view("<>&\"'").contains(letter) ? fmt::format("&#{};", static_cast<int>(letter))
                                                        : std::string(1, letter);
  }
  return safe;
}

Charts::Charts(const Run& run)
    : run_(run), span_(std::max(seconds(run.summary.last - run.summary.first), 1.0)) {
  std::vector<Waits> queues = run.summary.by_queue;
  std::ranges::sort(queues, {},
                    [](const Waits& queue) { return std::tuple(-queue.gpu_hours, -queue.jobs, queue.of); });
  for (const Waits& queue : queues) {
    if (coloured_.size() + 1 < kColours.size()) coloured_.push_back(queue.of);
  }
  std::ranges::sort(coloured_);
  for (const NodeEntry& entry : all_node_entries(run.scenario.config)) {
    const std::int64_t gpus = entry.declared.gpus.value_or(DeclaredGpus{}).count.count;
    const double size = run.summary.gpus > 0
                            ? static_cast<double>(gpus)
                            : static_cast<double>(entry.declared.cpus.value_or(kOneCpu).count) / 1000;
    for (const std::string& name : size > 0 ? entry.names.names : std::vector<std::string>()) {
      node_numbers_.emplace(name, nodes_.size());
      nodes_.emplace_back(name, size);
      capacity_ += size;
    }
  }
}

double Charts::x_of(Instant time) const {
  return kLeft + (kWidth * seconds(time - run_.summary.first) / span_);
}

double Charts::amount_of(const api::Task& task) const {
  return static_cast<double>(run_.summary.gpus > 0 ? task.gpu_amount().count : task.cpus.count) / 1000;
}

std::size_t Charts::colour_of(const api::Job& job) const {
  const auto own = std::ranges::find(coloured_, job.queue);
  return own == coloured_.end() ? kColours.size() - 1 : own - coloured_.begin();
}

void Charts::spread(Series& series, Instant from, Instant until, double amount) const {
  const double begin = std::max((x_of(from) - kLeft) / kSliceWidth, 0.0);
  const double end = (x_of(until) - kLeft) / kSliceWidth;
  for (auto slice = static_cast<std::size_t>(begin); slice < kSlices && static_cast<double>(slice) < end;
       ++slice) {
    series[slice] += amount * std::max(std::min(end, static_cast<double>(slice + 1)) -
                                           std::max(begin, static_cast<double>(slice)),
                                       0.0);
  }
}

std::string Charts::legend() const {
  std::string html;
  const auto add = [&](std::size_t colour, std::string_view name) {
    html +=
        fmt::format(R"(<span class=key style="background:{}"></span>{})", kColours.at(colour), escaped(name));
  };
  for (std::size_t colour = 0; colour < coloured_.size(); ++colour) add(colour, coloured_[colour]);
  if (run_.summary.by_queue.size() > coloured_.size()) add(kColours.size() - 1, "other queues");
  return html;
}

std::string Charts::framed(const std::string& body, double height, std::string_view what) const {
  constexpr std::array<Duration, 14> kSteps{1s, 10s, 1min, 5min,    15min,   30min,    1h,
                                            3h, 12h, 24h,  24h * 2, 24h * 7, 24h * 30, 24h * 365};
  const Duration step = *std::ranges::find_if(kSteps.begin(), kSteps.end() - 1,
                                              [&](Duration each) { return span_ / seconds(each) <= 12; });
  std::string svg = fmt::format(R"(<svg viewBox="0 -10 {} {:.0f}" role="img" aria-label="{}">)",
                                kLeft + kWidth + 25, height + 36, what);
  for (Duration since{}; seconds(since) <= span_; since += step) {
    svg += fmt::format(
        R"(<line x1="{0:.1f}" x2="{0:.1f}" y2="{1:.0f}"/><text x="{0:.1f}" y="{1:.0f}" dy="18" text-anchor="middle">{2}</text>)",
        x_of(run_.summary.first + since), height, to_text(since));
  }
  return svg + "\n" + body + "</svg>\n";
}

std::string Charts::stacked(const std::vector<Series>& layers, double top, std::string_view what) const {
  constexpr double kHeight = 180;
  std::vector<Series> sums(1, Series(kSlices));
  for (const Series& layer : layers) {
    Series sum = sums.back();
    std::ranges::transform(sum, layer, sum.begin(), std::plus{});
    sums.push_back(std::move(sum));
  }
  top = std::max(top, 2 * std::ceil((std::ranges::max(sums.back()) - 1e-6) / 2));
  std::string body;
  for (std::size_t layer = layers.size(); layer > 0; --layer) {
    if (sums[layer] == sums[layer - 1]) continue;
    body += fmt::format(R"(<path fill="{}" d="M{} {})", kColours.at(layer - 1), kLeft, kHeight);
    for (const double value : sums[layer])
      body += fmt::format("V{:.1f}h{}", kHeight * (1 - (value / top)), kSliceWidth);
    body += fmt::format("V{}z\"/>\n", kHeight);
  }
  for (const double part : {0.0, 0.5, 1.0}) {
    body += fmt::format(R"(<line x1="{0}" x2="{1}" y1="{2}" y2="{2}"/>)", kLeft, kLeft + kWidth,
                        kHeight * (1 - part));
    body += label_at(kHeight * (1 - part), fmt::format("{:g}", top * part));
  }
  return framed(body, kHeight, what);
}

std::string Charts::allocated() const {
  std::vector<Series> layers(kColours.size(), Series(kSlices));
  for (const api::Job& job : run_.schedule.jobs) {
    for (const api::Attempt& attempt : job.attempts) {
      double amount = 0;
      for (const api::Task& task : attempt.tasks) amount += amount_of(task);
      spread(layers[colour_of(job)], attempt.start, attempt.end.value_or(run_.summary.last), amount);
    }
  }
  return stacked(layers, capacity_, "Allocation over time, by queue");
}

std::string Charts::waiting() const {
  std::vector<Series> layers(kColours.size(), Series(kSlices));
  for (const api::Job& job : run_.schedule.jobs) {
    Instant since = job.submit;
    for (const api::Attempt& attempt : job.attempts) {
      spread(layers[colour_of(job)], std::exchange(since, attempt.end.value_or(run_.summary.last)),
             attempt.start, 1);
    }
    spread(layers[colour_of(job)], since, job.end.value_or(run_.summary.last), 1);
  }
  return stacked(layers, 2, "Waiting jobs over time, by queue");
}

std::string Charts::timeline() const {
  std::size_t tasks = 0;
  for (const api::Job& job : run_.schedule.jobs) {
    for (const api::Attempt& attempt : job.attempts) tasks += attempt.tasks.size();
  }
  return run_.summary.gpus > 0 && tasks <= 4000 && nodes_.size() <= 64 ? attempts_on_gpus() : load_of_nodes();
}

std::string Charts::attempts_on_gpus() const {
  const double lane = std::clamp(480 / capacity_, 2.0, 10.0);
  std::string body;
  std::vector<double> tops{0};
  for (const auto& [name, gpus] : nodes_) {
    const double height = std::max(gpus * lane, 10.0);
    body += label_at(tops.back() + (height / 2), name);
    tops.push_back(tops.back() + height + 4);
  }
  for (const api::Job& job : run_.schedule.jobs) {
    for (const api::Attempt& attempt : job.attempts) {
      const Instant end = attempt.end.value_or(run_.summary.last);
      const double width = std::max(x_of(end) - x_of(attempt.start) - 0.5, 0.5);
      std::string path;
      for (const api::Task& task : attempt.tasks) {
        for (const int gpu : task.gpus.indices()) {
          path += fmt::format("M{:.1f} {:.1f}h{:.1f}v{:.1f}h-{:.1f}z", x_of(attempt.start),
                              tops[node_numbers_.at(task.node)] + (gpu * lane), width, lane, width);
        }
      }
      const std::string fate =
          attempt.displaced ? "stopped: " + attempt.displaced->text
                            : std::string(attempt.outcome ? format::name_of(*attempt.outcome) : "running");
      body += fmt::format(
          "<path fill=\"{}\" opacity=\"{}\" d=\"{}\"><title>{}</title></path>\n", kColours.at(colour_of(job)),
          attempt.displaced ? 0.45 : 0.9, path,
          escaped(fmt::format("job {} ({}) of {}: {} for {}; {}", to_text(job.id), job.name, job.user,
                              gpus_text(job.gpus), rounded(end - attempt.start), fate)));
    }
  }
  return "<p>A lane is one GPU. Paler attempts were preempted or moved. Point at one to see its job.</p>\n" +
         framed(body, tops.back(), "Each attempt on its GPUs");
}

std::string Charts::load_of_nodes() const {
  constexpr std::size_t kMostRows = 40;
  const std::size_t each = std::max<std::size_t>((nodes_.size() + kMostRows - 1) / kMostRows, 1);
  const std::size_t rows = (nodes_.size() + each - 1) / each;
  const double height = rows < 8 ? 40 : 13;
  std::vector<Series> load(rows, Series(kSlices));
  std::vector<double> size(rows);
  for (std::size_t node = 0; node < nodes_.size(); ++node) size[node / each] += nodes_[node].second;
  for (const api::Job& job : run_.schedule.jobs) {
    for (const api::Attempt& attempt : job.attempts) {
      for (const api::Task& task : attempt.tasks) {
        const auto node = node_numbers_.find(task.node);
        if (node != node_numbers_.end())
          spread(load[node->second / each], attempt.start, attempt.end.value_or(run_.summary.last),
                 amount_of(task));
      }
    }
  }
  std::string body;
  for (std::size_t row = 0; row < rows; ++row) {
    const double top = static_cast<double>(row) * height;
    body += label_at(top + (height / 2), nodes_[row * each].first) +
            fmt::format(R"(<path fill="{}" d="M{} {})", kColours[0], kLeft, top + height);
    for (const double value : load[row])
      body += fmt::format("V{:.1f}h{}", top + height - ((height - 1) * value / size[row]), kSliceWidth);
    body += fmt::format("V{}z\"/>\n", top + height);
  }
  return fmt::format("<p>A row shows how full {}.</p>\n",
                     each == 1 ? "one node was" : fmt::format("{} nodes were", each)) +
         framed(body, static_cast<double>(rows) * height, "How full the nodes were");
}

}  // namespace muster::sim
