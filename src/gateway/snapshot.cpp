#include "tidegate/gateway/snapshot.hpp"

#include "tidegate/http/target.hpp"

namespace tidegate::gateway {

std::string Snapshot::without_secrets(std::string_view text) const {
  // Shorter ones, as in a cookie condition's "1", would be found everywhere.
  constexpr std::size_t min_size = 4;
  constexpr std::string_view hidden = "<hidden>";
  std::string shown(secrets.contains(text) ? hidden : text);
  for (std::string_view rest : secrets) {
    for (; !rest.empty(); take_until(rest, '}')) {
      const std::string piece(take_until(rest, '{'));
      if (piece.size() < min_size) continue;
      for (const std::string& spelling : {piece, http::percent_encode(piece)}) {
        for (std::size_t at = 0; (at = shown.find(spelling, at)) != std::string::npos; at += hidden.size())
          shown.replace(at, spelling.size(), hidden);
      }
    }
  }
  return shown;
}

std::vector<std::shared_ptr<upstream::Upstream>> Snapshot::all_upstreams() const {
  std::vector<std::shared_ptr<upstream::Upstream>> all;
  for (const auto& [name, listed] : options.upstreams) all.push_back(upstreams.at(name));
  for (const auto& [prefix, plan] : service_plans) {
    for (const auto& [service, upstream] : plan.directory->all()) all.push_back(upstream);
  }
  return all;
}

}  // namespace tidegate::gateway
