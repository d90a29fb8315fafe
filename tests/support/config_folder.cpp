#include "support/config_folder.hpp"

#include <stdexcept>

#include "tidegate/net/worker.hpp"
#include "tidegate/proxy/simulated_exchange.hpp"

namespace tidegate::test {

gateway::Loaded ConfigFolder::load(std::string_view main, config::Secrets secrets) const {
  std::string text = yaml(main);
  if (!contains("\n" + text, "\nlisteners:")) text += "\nlisteners: [{address: \"127.0.0.1:8080\"}]\n";
  return gateway::load(dir_.write("main.yaml", text), nullptr, secrets);
}

gateway::Loaded ConfigFolder::load_valid(std::string_view main) const {
  gateway::Loaded loaded = load(main);
  if (!loaded.snapshot) throw std::runtime_error(lines(loaded.errors));
  return loaded;
}

std::shared_ptr<const gateway::Snapshot> ConfigFolder::snapshot(std::string_view main) const {
  return load_valid(main).snapshot;
}

std::string ConfigFolder::warnings(std::string_view main) const {
  return lines(load_valid(main).warnings);
}

std::string ConfigFolder::notes(std::string_view main) const {
  return lines(load_valid(main).notes);
}

std::string ConfigFolder::lines(const std::vector<std::string>& all) const {
  std::string text;
  for (const std::string& line : all) text.append(text.empty() ? "" : "\n").append(line);
  const std::string folder = dir_.path().string() + "/";
  for (std::size_t at = 0; (at = text.find(folder, at)) != std::string::npos;) text.erase(at, folder.size());
  return text;
}

gateway::Explanation explained(const gateway::Snapshot& snapshot, const routing::SampleRequest& request) {
  gateway::Explanation explanation;
  net::Worker("explain").call([&] { explanation = gateway::explain(snapshot, request); });
  return explanation;
}

std::string route_of(const gateway::Snapshot& snapshot, const routing::SampleRequest& request) {
  const proxy::SimulatedExchange exchange;
  gateway::fill_exchange(snapshot, request, *exchange);
  const std::optional<std::size_t> position = snapshot.find_route(*exchange);
  return position ? snapshot.routes[*position]->options->name : "";
}

}  // namespace tidegate::test
