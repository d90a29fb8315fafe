#include <algorithm>
#include <filesystem>
#include <set>

#include <fmt/ranges.h>

#include "spring_properties.hpp"
#include "variables.hpp"

namespace tidegate::importers {

namespace {

using Profiles = std::set<std::string, std::less<>>;

/// Evaluates one such as `prod & !(eu | us)`.
class ProfileExpression {
 public:
  ProfileExpression(std::string_view text, const Profiles& active) : rest_(text), active_(active) {}

  bool holds(int depth = 0) {
    bool result = operand(depth);
    while (!(rest_ = trim(rest_)).empty() && (rest_.front() == '&' || rest_.front() == '|')) {
      const bool needs_both = rest_.front() == '&';
      rest_.remove_prefix(1);
      const bool next = operand(depth);
      result = needs_both ? result && next : result || next;
    }
    return result;
  }

 private:
  bool operand(int depth) {
    rest_ = trim(rest_);
    if (depth > 32 || rest_.empty()) return false;
    const char first = rest_.front();
    if (first == '!' || first == '(') rest_.remove_prefix(1);
    if (first == '!') return !operand(depth + 1);
    if (first == '(') {
      const bool result = holds(depth + 1);
      take_until(rest_, ')');
      return result;
    }
    const std::string_view name = rest_.substr(0, rest_.find_first_of("&|)"));
    rest_.remove_prefix(name.size());
    return active_.contains(trim(name));
  }

  std::string_view rest_;
  const Profiles& active_;
};

struct Layer {
  /// Spring lays files over each other in this order.
  std::pair<bool, bool> precedence() const { return {!is_bootstrap, !file_profile.empty()}; }

  const config::Node* document;
  std::unique_ptr<Value> own;
  bool is_bootstrap;
  /// That of a file such as application-prod.yml.
  std::string file_profile;
  /// Of which one must hold.
  std::vector<std::string> conditions = {};
};

Layer layer_of(const Document& document, const Request& request) {
  const std::string stem = std::filesystem::path(request.files[document->at.document].name).stem();
  std::string_view profile = stem;
  const std::string_view base = take_until(profile, '-');
  Layer layer{document.get(), std::make_unique<Value>(document->at, true), base == "bootstrap",
              std::string(base == "application" || base == "bootstrap" ? profile : "")};
  merge_properties(*layer.own, *document);
  const Value& old_form = (*layer.own)["spring.profiles"];
  layer.conditions = old_form.kind == Value::Kind::map ? split_at_commas(old_form.scalar) : old_form.texts();
  for (const std::string& each : (*layer.own)["spring.config.activate.on-profile"].texts())
    layer.conditions.push_back(each);
  return layer;
}

Profiles active_profiles(const std::vector<Layer>& layers, const Request& request, Notes& notes) {
  Value common({}, true);
  for (const Layer& layer : layers) {
    if (layer.conditions.empty() && layer.file_profile.empty()) merge_properties(common, *layer.document);
  }
  fill_placeholders(common);
  std::vector<std::string> names = request.profiles;
  const Value& named = common["spring.profiles.active"];
  for (const std::string& each : names.empty() ? named.texts() : std::vector<std::string>()) {
    const std::string name = as_plain_text(each);
    const bool is_known = !name.starts_with('@') && !contains(name, "${");
    if (is_known) names.push_back(name);
    if (!is_known) notes.note(named.at, "the active profile is not in the files; name it with --profile");
  }
  // One profile's file, and no word of profiles, can only mean that one.
  Profiles of_files;
  for (const Layer& layer : layers) {
    if (!layer.file_profile.empty()) of_files.insert(layer.file_profile);
  }
  if (names.empty() && of_files.size() == 1) names.push_back(*of_files.begin());
  for (const std::string& each : common["spring.profiles.include"].texts())
    names.push_back(as_plain_text(each));
  if (names.empty())
    names = split_at_commas(as_plain_text(common["spring.profiles.default"].text("default")));

  Profiles active;
  while (!names.empty()) {
    const std::string name = std::move(names.back());
    names.pop_back();
    if (!active.insert(name).second) continue;
    for (const std::string& member : common["spring.profiles.group"].member(name).texts())
      names.push_back(member);
  }
  return active;
}

}  // namespace

std::unique_ptr<Value> read_spring_properties(std::span<const Document> documents, const Request& request,
                                              Notes& notes) {
  std::vector<Layer> layers;
  for (const Document& document : documents) layers.push_back(layer_of(document, request));
  std::ranges::stable_sort(layers, {}, &Layer::precedence);
  const Profiles active = active_profiles(layers, request, notes);
  for (const std::string& profile : request.profiles) {
    const auto mentions = [&](const Layer& layer) {
      return layer.file_profile == profile || (*layer.own)["spring.profiles.group"].member(profile) ||
             std::ranges::any_of(layer.conditions,
                                 [&](const std::string& condition) { return contains(condition, profile); });
    };
    if (std::ranges::none_of(layers, mentions))
      notes.note(documents.front()->at, fmt::format("no file has settings for the profile {}", profile));
  }
  const bool has_common_file =
      std::ranges::any_of(layers, [](const Layer& layer) { return layer.file_profile.empty(); });
  const bool is_one_file = !has_common_file && request.files.size() == 1;

  auto root = std::make_unique<Value>(documents.front()->at, true);
  for (const Layer& layer : layers) {
    const Value& own = *layer.own;
    const bool file_applies =
        layer.file_profile.empty() || is_one_file || active.contains(layer.file_profile);
    const bool holds =
        layer.conditions.empty() || std::ranges::any_of(layer.conditions, [&](const std::string& each) {
          return ProfileExpression(each, active).holds();
        });
    const Value& platform = own["spring.config.activate.on-cloud-platform"];
    if (platform) notes.leave_out(platform.at, "the settings for a cloud platform");
    if (file_applies && holds && !platform) {
      merge_properties(*root, *layer.document);
    } else if (!platform && (own["spring.cloud"] || own["zuul"] || own["spring.security"] ||
                             own["security"] || own["eureka"] || own["server"])) {
      notes.note(
          own.at,
          fmt::format("these settings are for the profile {}, which is not active; see --profile",
                      file_applies ? fmt::to_string(fmt::join(layer.conditions, ", ")) : layer.file_profile));
    }
  }
  fill_placeholders(*root);
  return root;
}

}  // namespace tidegate::importers
