#include "includes.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

namespace tidegate::gateway {

using config::Node;

namespace {

class IncludeReader {
 public:
  IncludeReader(Options& options, config::Reader& reader) : options_(options), reader_(reader) {
    documents_.emplace(reader.documents().front().identity, 0);
  }

  bool read_all() {
    for (std::size_t position = 0; position < options_.include.size(); ++position) {
      const IncludeOptions& include = options_.include[position];
      is_whole_ &= !include.sources.empty();
      for (const auto& source : include.sources) {
        std::vector<config::Document> documents;
        attempt(include, [&] { documents = source->documents(reader_); });
        for (config::Document& document : documents)
          attempt(include, [&] { read(std::move(document), position); });
      }
    }
    return is_whole_;
  }

 private:
  void attempt(const IncludeOptions& include, const std::function<void()>& step) {
    try {
      step();
    } catch (const config::Invalid& invalid) {
      reader_.error(include.place, invalid.what());
      is_whole_ = false;
    }
  }

  void read(config::Document document, std::size_t position) {
    const IncludeOptions& include = options_.include[position];
    if (const auto known = documents_.find(document.identity); known != documents_.end())
      return check_repeat(options_.files[known->second], position);
    if (options_.files.size() > config::Glob::max_files)
      throw config::Invalid(
          fmt::format("with this, the config includes more than {} files", config::Glob::max_files));
    documents_.emplace(document.identity, options_.files.size());
    options_.files.push_back({document.name, false, position});
    const std::shared_ptr<const Node> root = reader_.parse(std::move(document));
    is_whole_ &= root != nullptr;
    options_.files.back().is_empty = !root || root->kind == Node::Kind::null;
    if (options_.files.back().is_empty) return;

    options_.files.back().has_routes_key = root->find("routes") != nullptr;
    Definitions definitions;
    reader_.within("", root->at, [&] {
      config::Fields::read(without_refused_keys(*root, include), reader_, [&](config::Fields& fields) {
        definitions.describe(fields, options_.defaults.upstream);
      });
    });
    options_.append(std::move(definitions));
  }

  /// A glob may take in the main file, or one that another has, as long as its rules stay plain.
  void check_repeat(const Options::File& file, std::size_t position) const {
    if (!file.included_by || *file.included_by == position) return;
    const IncludeOptions& first = options_.include[*file.included_by];
    const IncludeOptions& again = options_.include[position];
    if (first.hosts != again.hosts || first.prefixes != again.prefixes ||
        first.allows_skipping() != again.allows_skipping())
      reader_.error(again.place, fmt::format("{} is also included on line {}, with another fence", file.name,
                                             first.place.at.line));
  }

  Node without_refused_keys(const Node& root, const IncludeOptions& include) const {
    static constexpr auto main_only = std::to_array<std::string_view>(
        {"include", "listeners", "admin", "acme", "server", "log", "redis", "discovery", "kubernetes",
         "defaults", "filters", "filters_after", "errors"});
    Node rest = root;
    std::erase_if(rest.entries, [&](const Node::Entry& entry) {
      if (entry.key == "consumers" && include.has_fence())
        reader_.error(
            {entry.at, entry.key},
            fmt::format("cannot be defined behind the fence {}, since a consumer is one for every route",
                        reader_.locate(include.place.at, entry.at)));
      if (std::ranges::find(main_only, entry.key) == main_only.end()) return false;
      reader_.error({entry.at, entry.key},
                    "belongs in the main file; an included one holds upstreams, routes, consumers, "
                    "filter_sets and tests");
      return true;
    });
    return rest;
  }

  Options& options_;
  config::Reader& reader_;
  /// By identity.
  TextMap<std::size_t> documents_;
  bool is_whole_ = true;
};

}  // namespace

bool read_includes(Options& options, config::Reader& reader) {
  return IncludeReader(options, reader).read_all();
}

}  // namespace tidegate::gateway
