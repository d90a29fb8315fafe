#include "tidegate/filters/reserved_headers.hpp"

#include <fmt/format.h>

namespace tidegate::filters {

namespace {

class ReservedHeaders final : public Filter {
 public:
  explicit ReservedHeaders(std::vector<std::string> names) : names_(std::move(names)) {}

  void describe(config::Fields& /*fields*/) override {}

  Verdict on_request(http::Exchange& exchange) const override {
    for (const std::string& name : names_) http::remove_with_lookalikes(exchange.request.headers, name);
    return Verdict::pass;
  }

  Verdict simulate(http::Exchange& exchange, Simulation& simulation) const override {
    simulation.detail = fmt::format("removes {}", fmt::join(names_, ", "));
    return on_request(exchange);
  }

 private:
  std::vector<std::string> names_;
};

}  // namespace

std::shared_ptr<Filter> make_reserved_headers(const Chain& chain) {
  std::vector<std::string> names;
  for (const Entry* entry : chain.left_out) {
    for (const Filter* filter : entry->filter->alternatives()) {
      for (std::string& name : filter->reserved_headers()) {
        // The route's own filters may look for a credential there.
        const http::Field field = http::field_of(name);
        if (field != http::Field::authorization && field != http::Field::cookie &&
            std::ranges::count(names, name) == 0)
          names.push_back(std::move(name));
      }
    }
  }
  return names.empty() ? nullptr : std::make_shared<ReservedHeaders>(std::move(names));
}

}  // namespace tidegate::filters
