#pragma once

#include <optional>
#include <set>
#include <string>

#include "tidegate/base/time.hpp"
#include "tidegate/discovery/instance.hpp"

namespace tidegate::discovery {

/// How the asking of a registry, a name server or a file goes.
struct SourceStatus {
  enum class State { waiting, ok, failing };
  static constexpr std::array<std::string_view, 3> state_names = {"waiting", "ok", "failing"};

  State state = State::waiting;
  /// When the asking began, until the first answer. A watch that is quiet answers by staying open.
  Time answered_at = Clock::now();
  std::string error;
};

struct Answer {
  /// As many as a Maglev table of the default size can tell apart.
  static constexpr std::size_t max_instances = 65'536;

  /// Adds what `read` gives, or counts it as skipped if that throws config::Invalid.
  void add(const auto& read) {
    try {
      instances.push_back(read());
    } catch (const config::Invalid& invalid) {
      skip(invalid.what());
    }
  }
  void skip(std::string_view why) {
    if (skipped++ == 0) warning = why;
  }

  Instances instances;
  std::size_t skipped = 0;
  /// Why the first was skipped, or why there is none.
  std::string warning;
  /// Why it must not replace an earlier answer, or empty text.
  std::string fault;
  /// It lists none, and has not yet lasted long enough to replace an answer that lists some.
  bool is_tentative = false;
};

/// Follows something that changes, on the worker that made it. It wakes the job that it was given when its
/// status or its content may have changed.
template <class Content>
class Source {
 public:
  virtual ~Source() = default;
  virtual SourceStatus status() const = 0;
  /// The last answer, whatever has failed since. Nothing before the first.
  virtual std::optional<Content> read() const = 0;
};

using ServiceNames = std::set<std::string>;

using EndpointSource = Source<Answer>;
/// The names of a registry's services, in lower case.
using ServiceSource = Source<ServiceNames>;

}  // namespace tidegate::discovery
