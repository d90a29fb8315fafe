#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "tidegate/gateway/snapshot.hpp"
#include "tidegate/importers/import.hpp"
#include "tidegate/routing/sample_request.hpp"

namespace tidegate::test {

/// An import whose result has loaded and passed its own tests.
class Imported {
 public:
  explicit Imported(const importers::Request& request);
  /// The text may be indented, as for `yaml`.
  explicit Imported(std::string_view text, const std::string& name = "in.yaml");

  /// As "ROUTE UPSTREAM HOST TARGET" for one that is sent on, or else "ROUTE STATUS". A bare path will do for
  /// a URL.
  std::string fate(routing::SampleRequest request) const;
  std::string fate(const char* url) const { return fate(routing::SampleRequest{url}); }

  importers::Result result;
  /// A line for each remark, without its file.
  std::string report;

 private:
  std::shared_ptr<const gateway::Snapshot> snapshot_;
};

/// Why the file is refused, or empty text.
std::string import_error(std::string_view text, const std::string& name = "in.yaml");

}  // namespace tidegate::test
