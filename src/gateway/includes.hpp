#pragma once

#include "tidegate/gateway/options.hpp"

namespace tidegate::gateway {

/// Adds the files of `options.include`, and what they define. Returns false if one could not be read or
/// parsed, so that names are missing.
bool read_includes(Options& options, config::Reader& reader);

}  // namespace tidegate::gateway
