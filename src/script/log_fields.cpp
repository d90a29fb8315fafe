#include "log_fields.hpp"

#include "tidegate/telemetry/access_log.hpp"
#include "tidegate/telemetry/request_record.hpp"

namespace tidegate::script {

bool is_reserved_log_field(std::string_view name) {
  return telemetry::is_built_in_field(name) || name == "plan" || name == "credential" ||
         name == allowed_failure_field;
}

std::size_t set_log_field(http::Exchange& exchange, std::string_view name, std::string_view json) {
  telemetry::RequestRecord& record = telemetry::RequestRecord::of(exchange);
  auto& fields = exchange.state_of<http::Pairs>(&record);
  record.script_fields = &fields;
  std::erase_if(fields, [&](const auto& field) { return field.first == name; });
  fields.emplace_back(exchange.keep(name), exchange.keep(json));
  return fields.size();
}

}  // namespace tidegate::script
