#include "events_page.hpp"

#include "parameters.hpp"
#include "replies.hpp"
#include "tidegate/base/events.hpp"

namespace tidegate::admin {

void serve_events(const gateway::Snapshot& snapshot, http::Exchange& exchange) {
  const auto last_seen = number_parameter<std::uint64_t>(exchange.request, "after", 0);
  if (!last_seen) return reply_error(exchange, 400, "after takes the id of an event");
  reply_json(exchange, 200, json_object([&](JsonWriter& json) {
               json.key("events").array([&] {
                 for (const events::Event& event : events::after(*last_seen)) {
                   json.object([&] {
                     json.member("id", event.id);
                     json.member("time", format_timestamp(event.time));
                     json.member("kind", events::kind_names[static_cast<std::size_t>(event.kind)]);
                     json.member("level", log::level_names[static_cast<std::size_t>(event.level)]);
                     json.member("message", snapshot.telemetry_settings.secret_texts->hide_in(event.message));
                   });
                 }
               });
             }));
}

}  // namespace tidegate::admin
