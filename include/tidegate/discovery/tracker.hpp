#pragma once

#include <functional>

#include "tidegate/discovery/sources.hpp"
#include "tidegate/net/timer.hpp"

namespace tidegate::discovery {

/// What the admin pages show of a source.
struct SourceReport : SourceStatus {
  SourceKind kind = SourceKind::kubernetes;
  std::string target;
  /// Whether what is in use came from the state file.
  bool is_restored = false;
  std::size_t skipped = 0;
  std::string warning;
};

/// What following endpoints and following services have in common: a burst of changes becomes one update, and
/// a registry that does not answer at the start is stood in for by the state file.
class Tracker : public net::Job {
 public:
  /// Whether there has been an answer, from a source or from the state file.
  bool has_answer() const { return has_answer_; }

 protected:
  /// Reads the source.
  virtual void update() = 0;
  /// After each update that leaves it with no answer: whether the state file's turn has come.
  bool has_waited_enough(const SourceStatus& status);

  bool has_answer_ = false;
  bool is_restored_ = false;

 private:
  void run() final;

  Time began_ = Clock::now();
  Time next_update_{};
  net::Timer timer_{*this};
};

}  // namespace tidegate::discovery
