#include "tidegate/acme/renewal_query.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "tidegate/base/json_reader.hpp"

namespace tidegate::acme {

Step RenewalQuery::begin() {
  std::string_view url = text_at(directory(), {"renewalInfo"});
  if (url.empty()) return Done{};
  if (url.ends_with('/')) url.remove_suffix(1);
  return get(fmt::format("{}/{}", url, certificate_id_));
}

Step RenewalQuery::on_success(const Reply& reply, const boost::json::value& body) {
  const std::optional<Micros> start = parse_timestamp(text_at(body, {"suggestedWindow", "start"}));
  const std::optional<Micros> end = parse_timestamp(text_at(body, {"suggestedWindow", "end"}));
  if (!start || !end || *end <= *start) throw Failure(Failure::Kind::refusal, "its window is malformed");
  advice_.window = {*start, *end};
  if (reply.retry_after) advice_.good_for = std::clamp<Duration>(*reply.retry_after, 1min, 24h);
  return Done{};
}

}  // namespace tidegate::acme
