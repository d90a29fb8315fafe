#pragma once

#include "tidegate/server/station.hpp"

namespace tidegate::server {

/// The workers that serve routes, as their owner's thread commands them.
class Workforce {
 public:
  Workforce(std::size_t size, LineWriter& access_writer);
  ~Workforce();

  std::size_t size() const { return workers_.size(); }
  Crew& crew() { return crew_; }
  /// Runs `command` on each worker, and then `done` on the calling one.
  void tell(const std::function<void(Station&)>& command, std::function<void()> done);

 private:
  Crew crew_;
  std::vector<std::unique_ptr<Station>> stations_;
  std::vector<std::unique_ptr<net::Worker>> workers_;
};

}  // namespace tidegate::server
