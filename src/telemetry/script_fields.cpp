#include "tidegate/telemetry/script_fields.hpp"

#include "tidegate/telemetry/request_record.hpp"

namespace tidegate::telemetry {

std::size_t set_script_field(http::Exchange& exchange, std::string_view name, std::string_view json) {
  RequestRecord& record = RequestRecord::of(exchange);
  auto& fields = exchange.state_of<http::Pairs>(&record);
  record.script_fields = &fields;
  std::erase_if(fields, [&](const auto& field) { return field.first == name; });
  fields.emplace_back(exchange.keep(name), exchange.keep(json));
  return fields.size();
}

}  // namespace tidegate::telemetry
