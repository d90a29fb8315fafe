#pragma once

#include <set>

#include "tidegate/base/buffer.hpp"
#include "tidegate/base/line_writer.hpp"
#include "tidegate/http/exchange.hpp"

namespace tidegate::telemetry {

/// What stands for a credential in the access log.
inline constexpr std::string_view masked_value = "***";

/// One worker's access lines, on their way to the writer in batches.
class AccessLog final : net::Job {
 public:
  explicit AccessLog(LineWriter& writer) : writer_(writer) {}

  /// Hides a query parameter's values for good: clients go on sending a key after its filter has gone.
  void mask(const std::string& parameter) { masked_.insert(parameter); }
  void add(http::Exchange& exchange, int status, std::string_view user_agent);
  void flush();

 private:
  void run() override { flush(); }

  LineWriter& writer_;
  std::set<std::string> masked_;
  Buffer batch_;
  /// The wall clock less the steady one, as of this batch.
  Micros epoch_ = 0;
  net::Timer timer_{*this};
};

}  // namespace tidegate::telemetry
