#pragma once

#include <string>
#include <string_view>

#include "support/files.hpp"
#include "support/yaml.hpp"
#include "tidegate/gateway/explain.hpp"

namespace tidegate::test {

/// Configs that are loaded and never served.
class ConfigFolder {
 public:
  /// The text may be indented, as for `yaml`.
  std::filesystem::path write(std::string_view name, std::string_view text) const {
    return dir_.write(name, yaml(text));
  }

  /// Writes main.yaml, with a listener at its end if it has none, and loads it.
  gateway::Loaded load(std::string_view main, config::Secrets secrets = config::Secrets::required) const;
  /// Throws std::runtime_error if it has errors.
  std::shared_ptr<const gateway::Snapshot> snapshot(std::string_view main) const;

  /// A line for each, without the folder's own path.
  std::string errors(std::string_view main) const { return lines(load(main).errors); }
  std::string warnings(std::string_view main) const;
  std::string notes(std::string_view main) const;
  std::string lines(const std::vector<std::string>& all) const;

  const std::filesystem::path& path() const { return dir_.path(); }

 private:
  gateway::Loaded load_valid(std::string_view main) const;

  TempDir dir_;
};

/// On a worker of its own.
gateway::Explanation explained(const gateway::Snapshot& snapshot, const routing::SampleRequest& request);

/// The name of the route that takes the request, or empty text. It needs a worker.
std::string route_of(const gateway::Snapshot& snapshot, const routing::SampleRequest& request);

}  // namespace tidegate::test
