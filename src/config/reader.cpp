#include "tidegate/config/reader.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <numeric>
#include <utility>

#include <fcntl.h>
#include <fmt/format.h>

#include "tidegate/base/descriptor.hpp"

namespace tidegate::config {

namespace {

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char c : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      const std::size_t replaced = diagonal + (to_lower(c) == to_lower(b[j - 1]) ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({replaced, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

void add(std::vector<Problem>& problems, const Place& place, std::string_view message) {
  if (problems.size() >= Reader::max_problems) return;
  problems.push_back({place.at, fmt::format("{}{}{}", place.path, place.path.empty() ? "" : ": ", message)});
}

}  // namespace

std::string suggest(std::string_view word, std::span<const std::string_view> candidates) {
  word = word.substr(0, 64);
  std::string_view best;
  std::size_t best_distance = std::max<std::size_t>(2, word.size() / 2) + 1;
  for (const std::string_view candidate : candidates) {
    std::size_t distance = edit_distance(word, candidate.substr(0, 64));
    if (word.size() > 2 && (contains(candidate, word) || contains(word, candidate)))
      distance = std::min<std::size_t>(distance, 2);
    if (distance < best_distance) {
      best = candidate;
      best_distance = distance;
    }
  }
  if (!best.empty()) return fmt::format("; did you mean \"{}\"?", best);
  if (candidates.empty() || candidates.size() > 20) return "";
  return fmt::format("; expected one of {}", fmt::join(candidates, ", "));
}

std::string read_file(const std::filesystem::path& path) {
  const auto unreadable = [&] {
    return Invalid(fmt::format("cannot read {}: {}", path.string(), errno_text(errno)));
  };
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) throw unreadable();
  std::string text;
  std::array<char, 16384> block{};
  while (const ssize_t count = ::read(file.get(), block.data(), block.size())) {
    if (count < 0) throw unreadable();
    text.append(block.data(), static_cast<std::size_t>(count));
    if (text.size() > max_file_size)
      throw Invalid(fmt::format("{} is larger than {} MiB", path.string(), max_file_size >> 20));
  }
  return text;
}

std::shared_ptr<const Node> Reader::parse() {
  std::shared_ptr<const Node> root;
  std::vector<Problem> problems;
  within("", {}, [&] { root = parse_yaml(read_file(files_.front()), problems); });
  for (const Problem& problem : problems) error({problem.at, ""}, problem.message);
  return root;
}

std::string Reader::text(const Node& node) {
  if (node.kind == Node::Kind::null) throw Invalid("has no value");
  if (node.kind == Node::Kind::list)
    throw Invalid("takes one value, not a list; text that starts with [ needs quotes around it");
  if (node.kind == Node::Kind::map)
    throw Invalid("takes one value, not a map; text with {braces} or \": \" needs quotes around it");
  std::string result;
  std::string_view rest = node.text;
  for (std::size_t start = 0; (start = rest.find("${")) != std::string_view::npos;) {
    const bool escaped = start > 0 && rest[start - 1] == '$';
    result += rest.substr(0, start);
    rest.remove_prefix(start + 2);
    if (escaped) {
      result += '{';
    } else if (contains(rest, "}")) {
      // Once past the bound, no further file is read.
      const std::string value = substituted_ > max_file_size ? "" : substitute(take_until(rest, '}'));
      if ((substituted_ += value.size()) > max_file_size)
        throw Invalid(fmt::format("with this, ${{...}} brings in more than {} MiB", max_file_size >> 20));
      result += value;
    } else {
      throw Invalid("a ${ is never closed; write $${ for a literal one");
    }
  }
  return result.append(rest);
}

std::string Reader::substitute(std::string_view expression) {
  if (expression.starts_with("file:") && !expression.starts_with("file:-")) {
    std::string content(without_bom(include(expression.substr(5))));
    if (content.ends_with('\n')) content.resize(content.size() - (content.ends_with("\r\n") ? 2 : 1));
    return content;
  }
  const std::size_t separator = expression.find(":-");
  const std::string name(expression.substr(0, separator));
  const char* value = std::getenv(name.c_str());
  if (separator != std::string_view::npos && (value == nullptr || *value == '\0'))
    return std::string(expression.substr(separator + 2));
  if (value == nullptr) throw Invalid(fmt::format("the environment variable {} is not set", name));
  return value;
}

std::string Reader::include(std::string_view path) {
  const std::filesystem::path file = resolve(path);
  if (std::ranges::find(files_, file) == files_.end()) files_.push_back(file);
  return read_file(file);
}

void Reader::error(const Place& place, std::string_view message) {
  ++error_count_;
  add(errors_, place, message);
}

void Reader::warn(const Place& place, std::string_view message) {
  add(warnings_, place, message);
}

void Reader::note(const Place& place, std::string_view message) {
  add(notes_, place, message);
}

void Reader::define(std::string_view kind, const std::string& name, Position at) {
  const auto [existing, added] = definitions_[kind].try_emplace(name, Definition{at});
  if (!added)
    error(place(at),
          fmt::format("the {} name \"{}\" is already used on line {}", kind, name, existing->second.at.line));
}

void Reader::refer(std::string_view kind, const std::string& name, Position at) {
  references_.push_back({kind, name, place(at)});
}

void Reader::check_references() {
  // Each suggestion searches all the names, so only the first few errors get one.
  int suggestions_left = 20;
  for (const Reference& reference : references_) {
    TextMap<Definition>& defined = definitions_[reference.kind];
    if (const auto found = defined.find(reference.name); found != defined.end()) {
      found->second.used = true;
      continue;
    }
    std::vector<std::string_view> names;
    if (suggestions_left-- > 0) {
      for (const auto& entry : defined) names.emplace_back(entry.first);
      std::ranges::sort(names);
    }
    error(reference.place, fmt::format("no {} is named \"{}\"{}", reference.kind, reference.name,
                                       suggest(reference.name, names)));
  }
}

void Reader::warn_of_unused(std::string_view kind) {
  for (const auto& [name, definition] : definitions_[kind]) {
    if (!definition.used) warn({definition.at, ""}, fmt::format("the {} \"{}\" is unused", kind, name));
  }
}

std::vector<std::string> Reader::format(std::vector<Problem> problems, std::string_view label) const {
  std::stable_sort(problems.begin(), problems.end(),
                   [](const Problem& a, const Problem& b) { return a.at.line < b.at.line; });
  std::vector<std::string> lines;
  lines.reserve(problems.size());
  for (const Problem& problem : problems) {
    lines.push_back(fmt::format("{}:{}:{}: {}{}", files_.front().string(), problem.at.line, problem.at.column,
                                label, problem.message));
  }
  if (problems.size() == max_problems)
    lines.push_back(fmt::format("{}: only the first {} are shown", files_.front().string(), max_problems));
  return lines;
}

}  // namespace tidegate::config
