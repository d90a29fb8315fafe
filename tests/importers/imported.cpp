#include "imported.hpp"

#include <stdexcept>

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "support/yaml.hpp"
#include "tidegate/net/worker.hpp"
#include "tidegate/review/test_runner.hpp"

namespace tidegate::test {

Imported::Imported(std::string_view text, const std::string& name)
    : Imported(importers::Request{{{name, yaml(text)}}}) {}

Imported::Imported(const importers::Request& request) : result(importers::import_config(request)) {
  for (const importers::Remark& remark : result.remarks)
    report += remark.line_of_report().substr(remark.file.size() + 1) + "\n";
  const gateway::Loaded loaded =
      gateway::load(config::Document{"out.yaml", {}, {}, [&] { return result.config; }},
                    config::Secrets::all_missing, gateway::Findings::errors);
  snapshot_ = loaded.snapshot;
  if (!snapshot_) throw std::runtime_error(loaded.errors.front() + "\n" + result.config);
  EXPECT_GE(snapshot_->options.tests.size(), snapshot_->options.routes.size());
  net::Worker("test").call([&] {
    for (const gateway::ConfigTest& each : snapshot_->options.tests)
      EXPECT_THAT(review::run_test(*snapshot_, each).failures, testing::IsEmpty()) << result.config;
  });
}

std::string Imported::fate(routing::SampleRequest request) const {
  if (request.url.starts_with('/')) request.url.insert(0, "http://gateway.test");
  review::Fate found;
  net::Worker("test").call([&] { found = review::fate_of(*snapshot_, request); });
  return found.upstream.empty()
             ? fmt::format("{} {}", found.route.empty() ? "none" : found.route, found.status)
             : fmt::format("{} {} {} {}", found.route, found.upstream, found.host, found.target);
}

std::string import_error(std::string_view text, const std::string& name) {
  try {
    importers::import_config({{{name, std::string(text)}}});
  } catch (const std::runtime_error& error) {
    return error.what();
  }
  return {};
}

}  // namespace tidegate::test
