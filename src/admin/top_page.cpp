#include "top_page.hpp"

#include "parameters.hpp"
#include "replies.hpp"
#include "tidegate/telemetry/sinks.hpp"

namespace tidegate::admin {

using telemetry::Top;

namespace {

constexpr std::size_t max_limit = 100;

void write_counts(JsonWriter& json, const Top::Counts& counts) {
  for (std::size_t i = 0; i < counts.size(); ++i) json.member(Top::measure_names[i], counts[i]);
}

void write_report(JsonWriter& json, const Top::Report& report, const http::SecretTexts& secrets) {
  json.member("seconds", to_seconds(report.span));
  write_counts(json, report.totals);
  for (std::size_t i = 0; i < report.rankings.size(); ++i) {
    json.key(Top::dimension_names[i]).array([&] {
      for (const Top::Row& row : report.rankings[i].rows) {
        json.object([&] {
          json.member("key", secrets.hide_in(row.key));
          write_counts(json, row.counts);
        });
      }
    });
  }
  json.key("max_undercount").object([&] {
    for (std::size_t i = 0; i < report.rankings.size(); ++i)
      json.key(Top::dimension_names[i]).object([&] {
        write_counts(json, report.rankings[i].max_undercount);
      });
  });
}

}  // namespace

void TopPage::serve(http::Exchange& exchange) const {
  if (!gateway_.snapshot().options.admin)
    return reply_error(exchange, 404, "requests are ranked only while the config has an admin block");
  const std::size_t limit = number_parameter<std::size_t>(exchange.request, "limit", 20).value_or(0);
  if (limit == 0 || limit > max_limit)
    return reply_error(exchange, 400, fmt::format("limit takes a whole number from 1 to {}", max_limit));
  reply_json(exchange, 200, json_object([&](JsonWriter& json) {
               write_report(json, gateway_.sinks().top.report(limit, net::now()),
                            *gateway_.snapshot().telemetry_settings.secret_texts);
             }));
}

void TopPage::run() {
  timer_.set_after(Top::step);
  gateway_.sinks().top.advance(net::now());
}

}  // namespace tidegate::admin
