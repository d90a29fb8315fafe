#pragma once

#include <string>

#include "spring_boot.hpp"

namespace tidegate::importers {

/// How Zuul calls a service through Ribbon and Hystrix, as an upstream's keys. The empty name gives those of
/// any service.
Yaml ribbon_settings(const SpringBoot& boot, const std::string& service, Notes& notes);
/// The `retries` and `timeouts` of a route that is retryable.
Yaml ribbon_retries(const SpringBoot& boot, const std::string& service);
/// How it calls a URL.
Yaml simple_host_settings(const SpringBoot& boot, bool is_secure);

}  // namespace tidegate::importers
