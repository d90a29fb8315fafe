#pragma once

#include "tidegate/filters/entry.hpp"

namespace tidegate::filters {

/// A config's `filter_sets`, ready to be spliced into lists.
class FilterSets {
 public:
  static constexpr std::size_t max_size = 256;
  static constexpr std::size_t max_depth = 16;

  /// Reports cycles, and sets that are too large or too deep. Every `use` must name one of the sets.
  FilterSets(const config::Named<std::vector<Entry>>& sets, config::Reader& reader);

  /// The list with each `use` replaced by filters of its own, since a filter is prepared for one route. An id
  /// that is in `ids` already is an error. It must not be called once an error has been reported here.
  std::vector<Entry> splice(const std::vector<Entry>& list, TextMap<config::Position>& ids) const;

 private:
  struct Set {
    const std::vector<Entry>* entries;
    struct Extent {
      std::size_t size = 0;
      std::size_t depth = 0;
    };
    std::optional<Extent> extent;
  };

  Set::Extent measure(const std::string& name, std::vector<std::string_view>& path);
  void append(const Entry& entry, const Entry& use, config::Position listed_at,
              TextMap<config::Position>& ids, std::vector<Entry>& spliced) const;

  config::Reader& reader_;
  TextMap<Set> sets_;
};

}  // namespace tidegate::filters
