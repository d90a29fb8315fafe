#pragma once

#include "tidegate/discovery/options.hpp"

namespace tidegate::discovery {

/// What a context of the file says; its current one if `context` is empty. `at` is where the config names the
/// file. Throws config::Invalid.
KubernetesAccess read_kubeconfig(const config::File& file, std::string_view context, config::Reader& reader,
                                 config::Position at);

}  // namespace tidegate::discovery
