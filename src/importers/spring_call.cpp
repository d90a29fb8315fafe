#include "spring_call.hpp"

#include "variables.hpp"

namespace tidegate::importers {

namespace {

void copy_into(Value& copy, const Value& original, const auto& spell) {
  for (const auto& child : original.children())
    copy_into(original.kind == Value::Kind::list ? copy.add_item(child->at)
                                                 : copy.add_member(child->name, child->at),
              *child, spell);
  copy.set_text(spell(original.scalar));
}

const Value& without_expression(const Value& value) {
  if (trim(value.scalar).starts_with("#{")) throw Unsupported(value.at, "a SpEL expression needs Java");
  return value;
}

void gather(const Value& value, std::vector<std::string>& all) {
  if (!without_expression(value).scalar.empty()) all.push_back(value.scalar);
  for (const auto& child : value.children()) gather(*child, all);
}

}  // namespace

std::vector<SpringCall> SpringCall::all_in(const Value& list, Spelling spell) {
  Value parts(list.at, true);
  for (const std::string& text : split_at_commas(list.scalar)) parts.add_item(list.at).set_text(text);
  std::vector<SpringCall> calls;
  for (const Value* entry : parts ? parts.items() : list.items()) calls.emplace_back(*entry, spell);
  return calls;
}

SpringCall::SpringCall(const Value& entry, Spelling spell)
    : at(entry.at),
      positional_(std::make_unique<Value>(at, true)),
      named_(std::make_unique<Value>(at, true)) {
  const auto spelt = [&](const std::string& text) { return spell != nullptr ? spell(text, at) : text; };
  const auto add_positional = [&](const std::string& text) {
    positional_->add_item(at).set_text(spelt(text));
  };
  entry.skip();
  if (entry.kind == Value::Kind::scalar) {
    const std::size_t equals = std::min(find_in_text(entry.scalar, "="), entry.scalar.size());
    name = as_plain_text(trim(std::string_view(entry.scalar).substr(0, equals)));
    for (const std::string& each :
         split_at_commas(entry.scalar.substr(std::min(equals + 1, entry.scalar.size()))))
      add_positional(each);
    return;
  }
  name = as_plain_text(trim(entry["name"].text()));
  if (name.empty())
    throw Broken(
        at, R"(this needs a name, as in Name=a, b or under "name"; text with ": " needs quotes around it)");
  for (const auto& child : entry["args"].children()) {
    if (child->name.starts_with("_genkey_")) {
      add_positional(child->text());
    } else {
      copy_into(named_->add_member(child->name, child->at), *child, spelt);
    }
  }
}

const Value& SpringCall::argument(std::size_t position, std::string_view key) const {
  if (position >= positional_->children().size()) return without_expression((*named_)[key]);
  positional_->children()[position]->skip();
  return without_expression(*positional_->children()[position]);
}

const Value& SpringCall::required(std::size_t position, std::string_view key) const {
  const Value& value = argument(position, key);
  if (value.is_empty()) throw Broken(at, fmt::format("{} needs {}", name, key));
  return value;
}

std::vector<std::string> SpringCall::rest() const {
  std::vector<std::string> all;
  for (const Value* holder : {positional_.get(), named_.get()}) {
    for (const Value* value : holder->unread()) {
      gather(*value, all);
      value->skip();
    }
  }
  return all;
}

void SpringCall::report_unread(Notes& notes) const {
  importers::report_unread(*named_, name, notes);
  if (!positional_->unread().empty())
    notes.note(at, fmt::format("{} has more arguments than Spring reads; the rest are ignored", name));
}

}  // namespace tidegate::importers
