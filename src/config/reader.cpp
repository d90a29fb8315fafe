#include "tidegate/config/reader.hpp"

#include <algorithm>
#include <cstdlib>
#include <tuple>
#include <utility>

#include <fmt/format.h>
#include <unistd.h>

#include "tidegate/config/edit_distance.hpp"

namespace tidegate::config {

using Level = Finding::Level;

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

Reader::Reader(const std::filesystem::path& file, Secrets mode)
    : documents_{file_document(file)}, inputs_{{file}}, mode_(mode) {}

std::shared_ptr<const Node> Reader::parse() {
  std::shared_ptr<const Node> root;
  within("", {}, [&] { root = parse_document(0); });
  if (!root || root->kind != Node::Kind::null) return root;
  error({}, "the file is empty");
  return nullptr;
}

std::shared_ptr<const Node> Reader::parse(Document document) {
  // The document that passed the bound has said so, and thousands more may follow it.
  if (size_.nodes > max_nodes || size_.text > max_expanded_text) return nullptr;
  return parse_document(add_document(std::move(document)));
}

std::uint32_t Reader::add_document(Document document) {
  documents_.push_back(std::move(document));
  return static_cast<std::uint32_t>(documents_.size() - 1);
}

std::shared_ptr<const Node> Reader::parse_document(std::uint32_t index) {
  std::vector<Problem> problems;
  auto root = parse_yaml(documents_[index].read(), index, size_, problems);
  for (const auto& [at, message] : problems) error({{index, at.line, at.column}, ""}, message);
  return root;
}

std::string Reader::text(const Node& node) {
  if (node.kind == Node::Kind::null) throw Invalid("has no value");
  if (node.kind == Node::Kind::list)
    throw Invalid("takes one value, not a list; text that starts with [ needs quotes around it");
  if (node.kind == Node::Kind::map)
    throw Invalid("takes one value, not a map; text with {braces} or \": \" needs quotes around it");
  if (document_at(node.at).is_confined) return node.text;
  const std::size_t missing_before = missing_.count();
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
      const std::string value =
          substituted_ > max_file_size ? "" : substitute(take_until(rest, '}'), node.at);
      if ((substituted_ += value.size()) > max_file_size)
        throw Invalid(fmt::format("with this, ${{...}} brings in more than {} MiB", max_file_size >> 20));
      result += value;
    } else {
      throw Invalid("a ${ is never closed; write $${ for a literal one");
    }
  }
  result.append(rest);
  if (missing_.count() == missing_before) return result;
  has_stand_in_ = true;
  return missing_.stand_in_for_value(result);
}

std::string Reader::substitute(std::string_view expression, Position at) {
  if (expression.starts_with("file:") && !expression.starts_with("file:-")) {
    const std::optional<std::string> whole = read_named_file(expression.substr(5), at);
    if (!whole) return missing_.stand_in_for(expression);
    std::string content(without_bom(*whole));
    if (content.ends_with('\n')) content.resize(content.size() - (content.ends_with("\r\n") ? 2 : 1));
    return content;
  }
  const std::size_t separator = expression.find(":-");
  const std::string name(expression.substr(0, separator));
  const char* value = mode_ == Secrets::all_missing ? nullptr : std::getenv(name.c_str());
  const bool is_blank = value == nullptr || *value == '\0';
  if (separator != std::string_view::npos && is_blank) return std::string(expression.substr(separator + 2));
  // CI systems give a secret that they withhold as an empty variable.
  if (is_blank && mode_ != Secrets::required) {
    missing_.add("the variable " + name, at, path_, name);
    return missing_.stand_in_for(expression);
  }
  if (value == nullptr) throw Invalid(fmt::format("the environment variable {} is not set", name));
  return value;
}

std::optional<std::string> Reader::read_named_file(std::string_view path, Position at) {
  if (const Document& document = document_at(at); document.is_confined) {
    const auto found = document.files.find(path);
    if (found == document.files.end()) throw Invalid("a cluster's object cannot name a file");
    return found->second;
  }
  const std::filesystem::path file = resolve(path, at);
  depend_on(file);
  if (mode_ == Secrets::required || (mode_ == Secrets::may_be_missing && ::access(file.c_str(), R_OK) == 0))
    return read_file(file);
  missing_.add("the file " + file.string(), at, path_, fmt::format("file:{}", path));
  return std::nullopt;
}

bool Reader::report_or_retry(Position at, const Invalid& invalid, std::size_t attempt) {
  if (std::exchange(has_stand_in_, false)) return missing_.choose_stand_in(attempt + 1);
  error(place(at), invalid.what());
  return false;
}

void Reader::end_value() {
  has_stand_in_ = false;
  missing_.choose_stand_in(0);
}

void Reader::read_again(const Place& place, const std::function<void()>& read) {
  const std::size_t reference_count = references_.size();
  const std::size_t substituted = substituted_;
  is_reading_again_ = true;
  within(place.path, place.at, read);
  is_reading_again_ = false;
  references_.resize(reference_count);
  substituted_ = substituted;
}

std::string Reader::locate(Position at, Position message_at) const {
  if (at.line == 0) return "in " + document_at(at).name;
  return at.document == message_at.document ? fmt::format("on line {}", at.line)
                                            : fmt::format("at {}:{}", documents_[at.document].name, at.line);
}

void Reader::add(Level level, const Place& place, std::string_view message) {
  std::vector<Problem>& problems = problems_[static_cast<std::size_t>(level)];
  if (problems.size() >= max_problems || (is_reading_again_ && level != Level::error)) return;
  Problem added{place.at, fmt::format("{}{}{}", place.path, place.path.empty() ? "" : ": ", message)};
  // A filter set is prepared once for each use.
  if (std::ranges::none_of(problems, [&](const Problem& other) {
        return other.at == added.at && other.message == added.message;
      }))
    problems.push_back(std::move(added));
}

void Reader::error(const Place& place, std::string_view message) {
  ++error_count_;
  add(Level::error, place, message);
}

void Reader::warn(const Place& place, std::string_view message) {
  add(Level::warning, place, message);
}

void Reader::note(const Place& place, std::string_view message) {
  add(Level::note, place, message);
}

void Reader::define(std::string_view kind, const std::string& name, Position at) {
  const auto [existing, added] = definitions_[kind].try_emplace(name, Definition{at});
  if (!added)
    error(place(at),
          fmt::format("the {} name \"{}\" is already used {}", kind, name, locate(existing->second.at, at)));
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

Reader::Outcome Reader::take_outcome() {
  error_count_ = 0;
  definitions_.clear();
  return {std::move(std::exchange(problems_, {})[static_cast<std::size_t>(Level::error)]),
          std::exchange(references_, {})};
}

std::vector<Finding> Reader::findings() const {
  std::vector<Finding> all;
  for (const Level level : {Level::error, Level::warning, Level::note}) {
    std::vector<Problem> problems = problems_[static_cast<std::size_t>(level)];
    std::stable_sort(problems.begin(), problems.end(), [](const Problem& a, const Problem& b) {
      return std::tie(a.at.document, a.at.line) < std::tie(b.at.document, b.at.line);
    });
    for (const auto& [at, message] : problems)
      all.push_back({level, documents_[at.document].name, at.line, at.column, message});
    if (problems.size() == max_problems)
      all.push_back(
          {level, documents_.front().name, 0, 0, fmt::format("only the first {} are shown", max_problems)});
  }
  return all;
}

}  // namespace tidegate::config
