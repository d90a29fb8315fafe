#include "support/test_gateway.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <sstream>
#include <stdexcept>
#include <utility>

#include <boost/json/parse.hpp>

namespace tidegate::test {
namespace {

/// Where the value of a top-level key begins, or npos.
std::size_t find_section(const std::string& config, const std::string& key) {
  const std::size_t at = ("\n" + config).find("\n" + key + ":");
  return at == std::string::npos ? at : at + key.size() + 1;
}

void add_section(std::string& config, const std::string& key, const std::string& value) {
  if (find_section(config, key) == std::string::npos) config += key + ": " + value + "\n";
}

/// Gives a section, in block or flow style, a key that it lacks.
void add_key(std::string& config, const std::string& section, const std::string& key,
             const std::string& value) {
  const std::string entry = key + ": " + value;
  add_section(config, section, "{" + entry + "}");
  const std::size_t start = find_section(config, section);
  std::size_t end = config.find('\n', start);
  while (end != std::string::npos && config[end + 1] == ' ') end = config.find('\n', end + 1);
  if (config.find(key + ":", start) < end) return;

  const std::size_t first = config.find_first_not_of(" \n", start);
  if (config[first] == '{') {
    config.insert(first + 1, entry + ", ");
  } else {
    config.insert(first, entry + "\n" + std::string(first - config.rfind('\n', first) - 1, ' '));
  }
}

std::optional<double> find_series(const std::string& page, std::string_view series) {
  const std::string start = "\ntidegate_" + std::string(series) + " ";
  const std::size_t at = page.find(start);
  if (at == std::string::npos) return std::nullopt;
  return std::stod(page.substr(at + start.size(), 64));
}

}  // namespace

void FakeDns::set(const std::string& name, std::vector<std::string> addresses) {
  std::lock_guard lock(mutex_);
  addresses_[name] = std::move(addresses);
  without_records_.erase(name);
}

void FakeDns::remove_records(const std::string& name) {
  std::lock_guard lock(mutex_);
  addresses_[name].clear();
  without_records_.insert(name);
}

int FakeDns::lookups(const std::string& name) const {
  std::lock_guard lock(mutex_);
  return lookups_.contains(name) ? lookups_.at(name) : 0;
}

cli::Daemon::Lookup FakeDns::lookup() {
  return [this](const std::string& name) {
    std::lock_guard lock(mutex_);
    ++lookups_[name];
    if (addresses_[name].empty() && !without_records_.contains(name))
      throw std::runtime_error("the server failed");
    return addresses_[name];
  };
}

TestGateway::TestGateway(std::string_view config, GatewayOptions options)
    : file_(options.file.empty() ? dir_ / "tidegate.yaml" : options.file) {
  write_file(file_, render(config));
  daemon_ = std::make_unique<cli::Daemon>(file_, options.lookup ? std::move(options.lookup) : dns_.lookup());
}

Reply TestGateway::get(std::string target, Headers headers) const {
  return client().get(std::move(target), std::move(headers));
}

Reply TestGateway::post(std::string target, std::string body, Headers headers) const {
  return client().post(std::move(target), std::move(body), std::move(headers));
}

std::string TestGateway::render(std::string_view config) const {
  std::string text = yaml(config);
  add_section(text, "listeners", "[{address: \"127.0.0.1:0\"}]");
  add_key(text, "admin", "address", "\"127.0.0.1:0\"");
  add_key(text, "server", "workers", "2");
  add_key(text, "server", "watch_config", "false");
  add_key(text, "log", "access", "\"" + access_log_file().string() + "\"");
  return text;
}

void TestGateway::rewrite(std::string_view config) const {
  replace_file(file_, render(config));
}

gateway::ReloadResult TestGateway::reload(std::string_view config) {
  rewrite(config);
  return daemon_->reload();
}

const Gate& TestGateway::drain() {
  daemon_->drain([this] { drained_.open(); });
  return drained_;
}

Reply TestGateway::admin(std::string method, std::string target, std::string body, Headers headers) const {
  return Client(admin_port())
      .fetch({.method = std::move(method),
              .target = std::move(target),
              .host = "127.0.0.1:" + std::to_string(admin_port()),
              .headers = std::move(headers),
              .body = std::move(body)});
}

boost::json::value TestGateway::status() const {
  return boost::json::parse(admin("GET", "/status").body);
}

double TestGateway::metric(std::string_view series) const {
  return find_series(admin("GET", "/metrics").body, series).value_or(NAN);
}

bool TestGateway::has_metric(std::string_view series) const {
  return find_series(admin("GET", "/metrics").body, series).has_value();
}

double TestGateway::await_metric(std::string_view series, double value) const {
  return eventually([&] { return metric(series) == value; }) ? value : metric(series);
}

std::vector<boost::json::object> TestGateway::access_log(std::size_t lines) const {
  std::string text;
  const bool arrived = eventually([&] {
    text = read_file(access_log_file());
    text.erase(text.rfind('\n') + 1);
    return static_cast<std::size_t>(std::count(text.begin(), text.end(), '\n')) >= lines;
  });
  if (!arrived) throw std::runtime_error("the access log is short of lines:\n" + text);

  std::vector<boost::json::object> entries;
  std::istringstream input(text);
  for (std::string line; std::getline(input, line);) entries.push_back(boost::json::parse(line).as_object());
  return entries;
}

std::string start_error(std::string_view config) {
  try {
    const TestGateway gateway(config);
    return "";
  } catch (const std::runtime_error& error) {
    return error.what();
  }
}

}  // namespace tidegate::test
