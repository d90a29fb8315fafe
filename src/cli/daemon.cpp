#include "tidegate/cli/daemon.hpp"

#include <future>

#include "tidegate/admin/pages.hpp"
#include "tidegate/kubernetes/controller.hpp"
#include "tidegate/net/worker.hpp"

namespace tidegate::cli {

struct Daemon::Parts {
  ~Parts() {
    control.call([this] { gateway.reset(); });
  }

  auto ask(const auto& question) {
    decltype(question()) answer{};
    control.call([&] { answer = question(); });
    return answer;
  }

  net::Worker control{"control"};
  std::unique_ptr<gateway::Gateway> gateway;
};

Daemon::Daemon(const std::filesystem::path& config, Lookup lookup) : Daemon(config, {}, std::move(lookup)) {}

Daemon::Daemon(const std::filesystem::path& config, gateway::Process process, Lookup lookup)
    : parts_(std::make_unique<Parts>()) {
  const auto outcome = std::make_shared<std::promise<std::string>>();
  std::future<std::string> started = outcome->get_future();
  parts_->control.call([&] {
    parts_->gateway = std::make_unique<gateway::Gateway>(config, std::move(lookup),
                                                         kubernetes::make_controller, std::move(process));
    parts_->gateway->start([&gateway = *parts_->gateway] { return admin::make_pages(gateway); },
                           [outcome](const std::string& error) { outcome->set_value(error); });
  });
  if (const std::string error = started.get(); !error.empty()) throw std::runtime_error(error);
}

Daemon::~Daemon() = default;

std::vector<std::uint16_t> Daemon::ports() const {
  return parts_->ask([&] { return parts_->gateway->ports(); });
}

std::uint16_t Daemon::admin_port() const {
  return parts_->ask([&] { return parts_->gateway->admin_port(); });
}

gateway::ReloadResult Daemon::reload() {
  const auto result = std::make_shared<std::promise<gateway::ReloadResult>>();
  parts_->control.post([this, result] {
    parts_->gateway->reload([result](const gateway::ReloadResult& outcome) { result->set_value(outcome); });
  });
  return result->get_future().get();
}

void Daemon::handle_sighup() {
  parts_->control.post([&gateway = *parts_->gateway] {
    gateway.reopen_access_log();
    gateway.reload();
  });
}

void Daemon::drain(std::function<void()> done) {
  parts_->control.post([&gateway = *parts_->gateway, done = std::move(done)] { gateway.drain(done); });
}

}  // namespace tidegate::cli
