#include "path_edits.hpp"

#include <algorithm>

#include "tidegate/config/reader.hpp"
#include "tidegate/http/target.hpp"
#include "tidegate/routing/replacement.hpp"

namespace tidegate::importers {

void PathEdits::strip_segments(std::int64_t count) {
  for (; count > 0 && is_by_prefix() && !stem_->empty(); --count) stem_->erase(0, stem_->find('/', 1));
  if (count <= 0) return;
  // An earlier replacement may have left an empty segment, or an empty path.
  if (!replacements_.empty()) replace("^$|//+", "/");
  replace(count == 1 ? "^/[^/]*/?" : fmt::format("^(?:/[^/]+){{0,{}}}/?", count), "/");
}

void PathEdits::prepend(const std::string& prefix) {
  const std::string own(http::without_final_slash(http::with_first_slash(prefix)));
  if (own.empty()) return;
  // A path that was stripped to nothing is "/", and keeps that slash.
  if (is_by_prefix() && (!stem_->empty() || matched_ == "")) {
    stem_->insert(0, own);
  } else {
    replace("^", own);
  }
}

void PathEdits::replace(const std::string& regex, const std::string& with) {
  replacements_.emplace_back(regex, with);
}

void PathEdits::set(const std::string& path) {
  stem_.reset();
  replacements_.clear();
  path_ = http::with_first_slash(path);
}

Yaml PathEdits::rewrite() const {
  Yaml steps;
  for (const auto& [regex, with] : replacements_)
    steps.add(Yaml::map({{"pattern", regex}, {"with", Yaml::any_text(with)}}));
  return Yaml::map({{"prefix", stem_ && stem_ != matched_ ? Yaml(stem_->empty() ? "/" : *stem_) : Yaml()},
                    {"path", path_},
                    {"replace", steps}});
}

std::optional<std::string> PathEdits::apply(const std::string& rest) const {
  if (!stem_) return std::nullopt;
  std::optional<std::string> path = *stem_ + rest;
  try {
    for (auto step = replacements_.begin(); path && step != replacements_.end(); ++step)
      path = routing::Replacement{routing::Pattern::parse(step->first), step->second}.apply(*path);
  } catch (const config::Invalid&) {
    return std::nullopt;
  }
  return path;
}

std::string PathEdits::removed_prefix() const {
  const std::string rest = "/0/1";
  const std::optional<std::string> made = apply(rest);
  const std::string whole = matched_.value_or("") + rest;
  return made && made->ends_with(rest) && whole.ends_with(*made)
             ? whole.substr(0, whole.size() - made->size())
             : "";
}

}  // namespace tidegate::importers
