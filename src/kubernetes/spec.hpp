#pragma once

#include <stdexcept>
#include <string>

#include "tidegate/kubernetes/objects.hpp"

namespace tidegate::kubernetes {

/// Why something in an object cannot be served.
struct Fault : std::runtime_error {
  Fault(std::string_view condition_reason, const std::string& message)
      : std::runtime_error(message), reason(condition_reason) {}
  explicit Fault(const std::string& message) : Fault("UnsupportedValue", message) {}

  /// Gateways and policies say Invalid where routes and listeners say UnsupportedValue.
  Fault as_invalid() const { return {reason == "UnsupportedValue" ? "Invalid" : reason, what()}; }

  /// A literal.
  std::string_view reason;
};

// A CRD may have no schema, and a member of the wrong type must not pass for one that is absent: a route
// would match more, or lose a filter. So these throw Fault.

/// For lists whose schema has a lower bound.
inline constexpr std::size_t max_list_size = 64;

std::span<const json::value> list_in(const json::value& parent, std::string_view name,
                                     std::size_t max_size = max_list_size);
std::string_view text_in(const json::value& parent, std::string_view name, std::string_view by_default = {});
std::optional<std::int64_t> integer_in(const json::value& parent, std::string_view name, std::int64_t min,
                                       std::int64_t max);
std::optional<int> port_in(const json::value& parent, std::string_view name = "port");
/// Null if it is absent.
const json::value& map_in(const json::value& parent, std::string_view name);

/// Whether a reference's group and kind name that kind. Where it leaves them out, `by_default` gives them.
bool refers_to(const json::value& reference, Kind kind, std::optional<Kind> by_default = {});
/// What a reference in `from` names, if it is of that kind.
ObjectId target_of(const json::value& reference, Kind kind, const Object& from);
json::object reference_to(const ObjectId& id);

/// Whether a Service has a port of that name, or a route a rule.
bool has_section(const Object& target, std::string_view name);

/// Whether labels fit a LabelSelector.
bool selects(const json::value& selector, const json::value& labels);

}  // namespace tidegate::kubernetes
