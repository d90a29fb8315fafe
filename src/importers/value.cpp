#include "value.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "variables.hpp"

namespace tidegate::importers {

namespace {

const Value& absent() {
  static const Value value;
  return value;
}

}  // namespace

bool Value::is_empty() const {
  return scalar.empty() &&
         std::ranges::all_of(children_, [](const auto& child) { return child->is_empty(); });
}

std::string Value::lookup_form(std::string_view key) const {
  // A path, as the key of a CORS rule, is taken as it stands.
  return is_relaxed_ && !key.starts_with('/') ? relaxed(key) : std::string(key);
}

Value* Value::find(std::string_view key) const {
  const std::string wanted = lookup_form(key);
  if (index_) {
    const auto found = index_->find(wanted);
    return found != index_->end() ? found->second : nullptr;
  }
  const auto found =
      std::ranges::find_if(children_, [&](const auto& child) { return child->key_ == wanted; });
  return found != children_.end() ? found->get() : nullptr;
}

const Value& Value::member(std::string_view key) const {
  // In Spring, a key can have a value of its own and also keys below it.
  if (!is_relaxed_ && kind != Kind::map && !is_empty()) refuse("keys and values");
  const Value* found = kind == Kind::map ? find(key) : nullptr;
  if (found == nullptr) return absent();
  found->is_read_ = true;
  return *found;
}

const Value& Value::operator[](std::string_view path) const {
  const Value* value = this;
  while (!path.empty()) value = &value->member(take_until(path, '.'));
  return *value;
}

std::vector<const Value*> Value::read_children() const {
  std::vector<const Value*> all;
  for (const auto& child : children_) {
    child->is_read_ = true;
    all.push_back(child.get());
  }
  return all;
}

std::vector<const Value*> Value::members() const {
  if (kind == Kind::map) return read_children();
  if (!is_empty()) refuse("keys and values");
  return {};
}

std::vector<const Value*> Value::items() const {
  // Spring takes `routes.0.id` for `routes[0].id`.
  const bool is_numbered =
      is_relaxed_ && kind == Kind::map && std::ranges::all_of(children_, [](const auto& child) {
        return parse_number<unsigned>(child->name).has_value();
      });
  if (kind != Kind::list && !is_numbered) return is_empty() ? std::vector<const Value*>() : std::vector{this};
  std::vector<const Value*> all = read_children();
  std::erase_if(all, [](const Value* item) { return !*item; });
  return all;
}

std::string Value::text(std::string_view otherwise) const {
  if (scalar.empty() && !is_empty()) refuse("one value");
  return scalar.empty() ? std::string(otherwise) : scalar;
}

std::string Value::fixed(std::string_view otherwise) const {
  return at_fallbacks(text(otherwise), at);
}

std::vector<std::string> Value::texts() const {
  if (is_relaxed_ && kind == Kind::scalar) return split_at_commas(scalar);
  std::vector<std::string> all;
  for (const Value* item : items()) all.push_back(item->text());
  return all;
}

std::vector<std::string> Value::fixed_texts() const {
  std::vector<std::string> all = texts();
  for (std::string& each : all) each = at_fallbacks(each, at);
  std::erase(all, "");
  return all;
}

bool Value::flag(bool otherwise) const {
  const std::string word = lowercase(trim(fixed()));
  if (word.empty()) return otherwise;
  if (word == "true" || word == "yes" || word == "on" || word == "1") return true;
  if (word == "false" || word == "no" || word == "off" || word == "0") return false;
  refuse("true or false");
}

double Value::real(double otherwise) const {
  constexpr double largest = 1e15;
  const std::string digits = fixed();
  if (digits.empty()) return otherwise;
  const std::optional<double> number = parse_number<double>(trim(digits));
  if (!number || !(std::abs(*number) <= largest)) refuse("a number");
  return *number;
}

std::int64_t Value::integer(std::int64_t otherwise) const {
  return std::llround(real(static_cast<double>(otherwise)));
}

void Value::skip(std::initializer_list<std::string_view> paths) const {
  for (const std::string_view each : paths) {
    if (const Value& value = (*this)[each]) value.skip();
  }
}

std::vector<const Value*> Value::unread() const {
  std::vector<const Value*> all;
  for (const auto& child : children_) {
    if (child->is_skipped_ || child->is_empty()) continue;
    const std::vector<const Value*> within =
        child->is_read_ ? child->unread() : std::vector<const Value*>{child.get()};
    all.insert(all.end(), within.begin(), within.end());
  }
  return all;
}

std::string Value::path(const Value* ancestor) const {
  if (parent_ == nullptr || this == ancestor) return this == ancestor ? "" : name;
  const std::string before = parent_->path(ancestor);
  return before + (before.empty() || name.starts_with('[') ? "" : ".") + name;
}

Value& Value::add_member(std::string_view key, Origin place) {
  constexpr std::size_t most_unindexed = 24;
  if (kind == Kind::list) clear();
  kind = Kind::map;
  if (Value* found = find(key)) return *found;
  Value& child = *children_.emplace_back(std::make_unique<Value>(place, is_relaxed_));
  child.parent_ = this;
  child.name = key;
  child.key_ = lookup_form(key);
  if (!index_ && children_.size() > most_unindexed) index_ = std::make_unique<TextMap<Value*>>();
  for (std::size_t i = index_ ? index_->size() : children_.size(); i < children_.size(); ++i)
    index_->emplace(children_[i]->key_, children_[i].get());
  return child;
}

Value& Value::add_item(Origin place) {
  if (kind != Kind::list) clear();
  kind = Kind::list;
  Value& child = *children_.emplace_back(std::make_unique<Value>(place, is_relaxed_));
  child.parent_ = this;
  child.name = fmt::format("[{}]", children_.size() - 1);
  return child;
}

void Value::set_text(std::string text) {
  // In Spring, a map can have text too.
  if (kind == Kind::null) kind = Kind::scalar;
  scalar = std::move(text);
}

void Value::clear() {
  kind = Kind::null;
  scalar.clear();
  children_.clear();
  index_.reset();
}

void Value::refuse(std::string_view wanted) const {
  const std::string keys = path();
  throw Broken(at, fmt::format("{} takes {}", keys.empty() ? "this" : keys, wanted));
}

const Value& Layers::operator[](std::string_view path) const {
  const Value* first = &absent();
  // Each counts as read.
  for (const Value* map : maps) {
    const Value& value = (*map)[path];
    if (*first && value) value.skip();
    if (!*first) first = &value;
  }
  return *first;
}

void Layers::skip(std::initializer_list<std::string_view> paths) const {
  for (const Value* map : maps) map->skip(paths);
}

std::vector<std::string> split_at_commas(std::string_view text) {
  std::vector<std::string> parts;
  while (!text.empty()) {
    const std::size_t end = std::min(find_in_text(text, ","), text.size());
    if (const std::string_view part = trim(text.substr(0, end)); !part.empty()) parts.emplace_back(part);
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return parts;
}

std::string relaxed(std::string_view key) {
  std::string form = lowercase(key);
  std::erase_if(form, [](char c) { return c == '-' || c == '_'; });
  return form;
}

}  // namespace tidegate::importers
