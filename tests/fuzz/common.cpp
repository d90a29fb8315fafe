#include "fuzz/common.hpp"

namespace tidegate::test {

net::Worker& worker() {
  // It is never destroyed, since its locals use statics that are made later and so would go first.
  static auto* const shared = new net::Worker("fuzz");
  return *shared;
}

http::Headers take_headers(std::string_view& input) {
  http::Headers headers;
  while (!input.empty()) {
    std::string_view line = take_until(input, '\n');
    if (line.ends_with('\r')) line.remove_suffix(1);
    if (line.empty()) break;
    const std::string_view name = take_until(line, ':');
    if (http::is_token(name) && http::is_field_value(line)) headers.add(name, trim(line));
  }
  return headers;
}

http_client::Response reply_in(std::string_view input) {
  std::string_view line = take_until(input, '\n');
  take_until(line, ' ');
  const int status = std::max(parse_number<int>(line.substr(0, 3)).value_or(0), 200);
  return {status, take_headers(input), std::string(input)};
}

gateway::Loaded load_text(const std::string& config) {
  return gateway::load(config::Document{"fuzz.yaml", {}, {}, [config] { return config; }},
                       config::Secrets::all_missing, gateway::Findings::errors);
}

}  // namespace tidegate::test
