#include "server/grid_watch.h"

#include <fmt/core.h>

#include "format/grid_forecasts.h"
#include "model/text.h"
#include "os/clock.h"
#include "os/files.h"
#include "os/log.h"
#include "protocol/openid.h"

namespace muster::server {
namespace {

constexpr Duration kRetryPause = 1min;

Result<Series> read_sheet(const GridSource& source, Optimize aim) {
  const Result<std::string> bytes = os::read_file(source.file);
  MUSTER_TRY(bytes);
  return format::parse_grid_sheet(*bytes, source, aim);
}

// 2026-03-01T14:05Z.
std::string minute_text(Instant at) {
  const auto minutes = (at - term_start(Term::kDay, at)) / 1min;
  return fmt::format("{}T{:02}:{:02}Z", date_text(at), minutes / 60, minutes % 60);
}

std::string url_of(const GridSource& source, const std::string& path) {
  return source.url.substr(0, source.url.find_last_not_of('/') + 1) + path;
}

}  // namespace

GridWatch::GridWatch(net::Loop& loop, Engine& engine, Optimize aim)
    : loop_(loop), engine_(engine), aim_(aim), next_(loop) {
  configure();
}

void GridWatch::configure() {
  call_.reset();
  reader_.reset();
  next_.cancel();
  trouble_.clear();
  if (!source().hourly.empty()) {
    engine_.change().set_forecast(aim_, {.series = source().fixed.shifted(os::now().time_since_epoch())});
  } else if (!source().empty()) {
    fetch();
  }
}

void GridWatch::fetch() {
  const GridSource& from = source();
  const std::string zone = net::url_encode(from.zone);
  if (!from.service) {
    if (!reader_) reader_.emplace(loop_, net::Worker::AtEnd::kAbandon);
    reader_->run([from, aim = aim_] { return read_sheet(from, aim); },
                 [this](const Result<Series>& series) {
                   series ? take(*series, os::now()) : fail_with(series.error());
                 });
  } else if (from.service == GridService::kElectricityMaps) {
    ask_for_forecast("/v3/carbon-intensity/forecast?zone=" + zone, {{"auth-token", from.token}});
  } else if (from.service == GridService::kWattTime) {
    log_in();
  } else if (zone.empty()) {
    ask_for_forecast(fmt::format("/intensity/{}/fw48h", minute_text(os::now())), {});
  } else {
    ask_for_forecast(fmt::format("/regional/intensity/{}/fw48h/regionid/{}", minute_text(os::now()), zone),
                     {});
  }
}

// Its token lasts only half an hour.
void GridWatch::log_in() {
  ask({.url = url_of(source(), "/login"), .login = source().user + ":" + source().password},
      [this](const std::string& body) {
        const std::string token =
            protocol::text_in(format::parse_json(body).value_or(format::Value{}), "token");
        if (token.empty()) {
          fail_with({.message = "its login gave no token"});
          return;
        }
        ask_for_forecast(fmt::format("/v3/forecast?region={}&signal_type=co2_moer&horizon_hours=72",
                                     net::url_encode(source().zone)),
                         {{"Authorization", "Bearer " + token}});
      });
}

void GridWatch::ask(net::WebCall::Request request, std::function<void(const std::string& body)> then) {
  request.timeout = 30s;
  call_.emplace(loop_, request, [this, then = std::move(then)](const Result<net::HttpMessage>& answer) {
    if (answer && answer->status == 200) {
      then(answer->body);
    } else {
      fail_with(answer ? Error{.message = fmt::format("it answered HTTP {}, with {}", answer->status,
                                                      in_quotes(answer->body))}
                       : answer.error());
    }
  });
}

void GridWatch::ask_for_forecast(const std::string& path, net::Headers headers) {
  ask({.url = url_of(source(), path), .headers = std::move(headers)}, [this](const std::string& body) {
    const Result<format::GridAnswer> answer = format::parse_grid_answer(*source().service, body);
    answer ? take(answer->series, std::min(answer->made.value_or(os::now()), os::now()))
           : fail_with(answer.error());
  });
}

void GridWatch::take(const Series& series, Instant made) {
  const Instant now = os::now();
  // What is past serves the usage reports.
  const std::span<const Series::Step> near =
      series.steps_in(now - limits::kForecastAhead, now + limits::kForecastAhead);
  if (!near.empty())
    engine_.change().set_forecast(
        aim_, {.series = Series({near.begin(), near.end()}), .good_until = made + source().stale_after});
  if (series.steps().back().until <= now) {
    fail_with(
        {.message = fmt::format("its last value is {} old", rounded(now - series.steps().back().until))});
  } else if (made + source().stale_after <= now) {
    fail_with({.message = fmt::format("its forecast was made {} ago", rounded(now - made))});
  } else {
    trouble_.clear();
    next_.after(source().every, [this] { fetch(); });
  }
}

void GridWatch::fail_with(const Error& why) {
  if (trouble_.empty())
    os::warn("no new forecast of {}: {}", aim_ == Optimize::kCarbon ? "carbon" : "prices", to_text(why));
  trouble_ = to_text(why);
  next_.after(std::min(source().every, kRetryPause), [this] { fetch(); });
}

std::optional<api::GridOutlook> GridWatch::outlook() const {
  constexpr Duration kShown = 72h;
  const GridSource& from = source();
  if (from.empty()) return std::nullopt;
  api::GridOutlook outlook{.source = from.service ? std::string(format::name_of(*from.service)) : from.file,
                           .trouble = trouble_};
  if (outlook.source.empty()) outlook.source = "the configuration";
  const Instant now = os::now();
  const auto& forecast = engine_.cluster().grid().of(aim_);
  if (!forecast || forecast->good_until <= now) return outlook;
  for (const Series::Step& step : forecast->series.steps_in(now, now + kShown))
    outlook.points.push_back({.from = step.from, .until = step.until, .value = step.value});
  if (!outlook.points.empty())
    outlook.good_until = std::min(forecast->good_until, forecast->series.steps().back().until);
  return outlook;
}

}  // namespace muster::server
