#pragma once

#include <set>

#include "tidegate/base/buffer.hpp"
#include "tidegate/base/line_writer.hpp"
#include "tidegate/telemetry/observer.hpp"

namespace tidegate::telemetry {

/// What stands for a credential in the access log.
inline constexpr std::string_view masked_value = "***";

/// Whether a line has, or may have, a member of this name.
bool is_built_in_field(std::string_view name);

/// Whether it can be read from a line.
bool is_logged(const http::Attribute& attribute);

/// One worker's access lines, on their way to the writer in batches.
class AccessLog final : public Observer, net::Job {
 public:
  explicit AccessLog(LineWriter& writer) : writer_(writer) {}

  ~AccessLog() override { flush(); }

  bool configure(const Settings& settings) override;
  void on_arrival(http::Exchange& exchange) override;
  void on_finished(const FinishedRequest& request) override;

 private:
  void run() override { flush(); }
  bool is_left_out(const FinishedRequest& request) const;
  void write_fields(const FinishedRequest& request);
  void write_script_fields(const http::Pairs& fields);
  void flush();

  LineWriter& writer_;
  /// Each label is a member's name with its punctuation.
  config::Named<http::ValueTemplate> fields_;
  double logged_percent_ = 100;
  /// A field of the config with such a name takes its place.
  bool logs_plan_ = true;
  bool logs_credential_ = true;
  bool logs_cache_ = true;
  bool logs_stale_for_ = true;
  /// These three only grow: clients go on sending a key after its filter has gone.
  std::set<std::string> secret_parameters_;
  TextSet secret_headers_;
  TextSet secret_cookies_;
  std::set<std::string> masked_;
  Buffer batch_;
  /// The wall clock less the steady one, as of this batch.
  Micros epoch_ = 0;
  net::Timer timer_{*this};
};

}  // namespace tidegate::telemetry
