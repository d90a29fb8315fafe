#include <algorithm>
#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "importers/property_support.hpp"

namespace tidegate::test::originals {
namespace {

struct PathItem {
  std::string path;
  /// The operationId for each method.
  std::map<std::string, std::string> operations;
};

/// A template takes one whole segment, and a final slash is part of the path.
bool takes_path(const std::string& pattern, const std::string& path) {
  return all_fit(parts_of(pattern), parts_of(path)) && pattern.ends_with('/') == path.ends_with('/');
}

/// Of two paths that match, the one with the leftmost literal segment has the greater rank.
std::string rank_of(const PathItem& item) {
  std::string rank;
  for (const std::string& segment : parts_of(item.path)) rank += segment.starts_with('{') ? '0' : '1';
  return rank;
}

/// Templates are named by their place, since a file may not have two paths that differ only in those names.
std::string any_template(RandomRoutes& random) {
  std::string path;
  for (std::size_t place = 0, count = 1 + random.below(3); place < count; ++place)
    path += "/" + (random.one_in(2) ? fmt::format("{{p{}}}", place) : any_word(random));
  if (random.one_in(12)) return "/";
  return random.one_in(8) ? path + "/" : path;
}

class OpenApiModel {
 public:
  explicit OpenApiModel(RandomRoutes& random)
      : is_swagger_(random.one_in(3)),
        host_(random.any_of({"one.test", "two.test:8081"})),
        base_(random.any_of({"", "/", "/v1", "/a/v1"})) {
    int operations = 0;
    for (std::size_t left = 1 + random.below(8); left > 0; --left) {
      PathItem item{.path = any_template(random)};
      if (std::ranges::count(items_, item.path, &PathItem::path) != 0) continue;
      if (!random.one_in(5)) item.operations["GET"] = fmt::format("op{}", ++operations);
      for (const std::string& method : one_or_two(random, {"GET", "POST", "PUT"}))
        item.operations[method] = fmt::format("op{}", ++operations);
      items_.push_back(item);
    }
  }

  std::string text() const {
    const std::map<std::string, std::string> keys = {{"GET", "get"}, {"POST", "post"}, {"PUT", "put"}};
    std::string text = is_swagger_
                           ? fmt::format("swagger: '2.0'\nschemes: [http]\nhost: '{}'\n", host_)
                           : fmt::format("openapi: 3.0.3\nservers:\n- url: http://{}{}\n", host_, base_);
    if (is_swagger_ && !base_.empty()) text += "basePath: " + base_ + "\n";
    text += "info: {title: shop, version: '1'}\npaths:\n";
    for (const PathItem& item : items_) {
      text += fmt::format("  '{}':\n", item.path);
      if (item.path.find('{') != std::string::npos) text += "    parameters:\n";
      for (const std::string& segment : parts_of(item.path)) {
        if (!segment.starts_with('{')) continue;
        text += fmt::format("    - {{name: {}, in: path, required: true, {}}}\n",
                            segment.substr(1, segment.size() - 2),
                            is_swagger_ ? "type: string" : "schema: {type: string}");
      }
      for (const auto& [method, id] : item.operations) {
        text += fmt::format("    {}: {{operationId: {}, responses: {{'200': {{description: fine}}}}}}\n",
                            keys.at(method), id);
      }
    }
    return text;
  }

  Call request(RandomRoutes& random) const {
    const std::string path = path_near(random, items_[random.below(items_.size())].path);
    return any_call(random, random.one_in(12) ? path : with_single_slashes(base_ + path));
  }

  std::optional<Forward> forward(const Call& call) const {
    const PathItem* best = nullptr;
    bool has_operation = false;
    for (const PathItem& item : items_) {
      if (!takes_path(with_single_slashes(base_ + item.path), call.path)) continue;
      has_operation = has_operation || item.operations.contains(call.method);
      if (best == nullptr || rank_of(item) > rank_of(*best)) best = &item;
    }
    if (!has_operation) return Forward();
    // OpenAPI does not say whether a method that the best path lacks falls to the next best.
    if (!best->operations.contains(call.method)) return std::nullopt;
    return Forward{best->operations.at(call.method), "", call.with_query(call.path), host_};
  }

 private:
  bool is_swagger_;
  std::string host_;
  std::string base_;
  std::vector<PathItem> items_;
};

TEST(OpenApiImportProperty, RequestsGoToTheOperationThatTheyName) {
  expect_same_fates<OpenApiModel>(importers::Source::openapi);
}

}  // namespace
}  // namespace tidegate::test::originals
