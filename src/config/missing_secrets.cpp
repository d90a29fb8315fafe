#include "tidegate/config/missing_secrets.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "tidegate/base/text.hpp"

namespace tidegate::config {

namespace {

// These keep the text around the expression, which may hold a path's parameters or a URL's scheme.
constexpr auto within_value = std::to_array<std::string_view>({"{}", "/{}", "https://{}"});
constexpr auto whole_value = std::to_array<std::string_view>(
    {"{}:1", "redis://{}", "127.0.0.1:0", "192.0.2.1", "1000", "500", "308", "1", "1s", "false", "ip"});

std::string as_host_label(std::string_view text) {
  std::string label = lowercase(text);
  std::ranges::replace_if(
      label, [](char c) { return !is_alnum(c); }, '-');
  return label;
}

}  // namespace

void MissingSecrets::add(std::string what, Position at, std::string_view path, std::string_view expression) {
  list_.insert(std::move(what));
  std::string_view key = path.substr(path.rfind('.') + 1);
  Value& value = values_.try_emplace(at, Value{std::string(take_until(key, '['))}).first->second;
  const std::string written = fmt::format("${{{}}}", expression);
  if (!contains(value.expressions, written)) value.expressions += written;
  ++count_;
}

std::string MissingSecrets::stand_in_for(std::string_view expression) const {
  return fmt::format(fmt::runtime(within_value[attempt_ < within_value.size() ? attempt_ : 0]),
                     "unset-" + as_host_label(expression));
}

std::string MissingSecrets::stand_in_for_value(std::string_view value) const {
  if (attempt_ < within_value.size()) return std::string(value);
  return fmt::format(fmt::runtime(whole_value[attempt_ - within_value.size()]), as_host_label(value));
}

bool MissingSecrets::choose_stand_in(std::size_t attempt) {
  if (attempt >= within_value.size() + whole_value.size()) return false;
  attempt_ = attempt;
  return true;
}

std::string MissingSecrets::expressions_in(const Node& node) const {
  if (values_.empty()) return {};
  const auto found = node.kind == Node::Kind::scalar ? values_.find(node.at) : values_.end();
  std::string all = found != values_.end() ? found->second.expressions : "";
  for (const auto& item : node.items) all += expressions_in(*item);
  for (const Node::Entry& entry : node.entries) all += expressions_in(*entry.value);
  return all;
}

}  // namespace tidegate::config
