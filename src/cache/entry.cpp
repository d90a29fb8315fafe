#include "tidegate/cache/entry.hpp"

#include "tidegate/base/text.hpp"
#include "tidegate/cache/content.hpp"
#include "tidegate/http/header_values.hpp"

namespace tidegate::cache {

StoredHead::StoredHead(const http::Response& response, std::span<const std::string> left_out)
    : phrase_size_(static_cast<std::uint32_t>(response.phrase.size())), status_(response.status) {
  std::string text(response.phrase);
  lines_.reserve(response.headers.size());
  for (const http::Header& header : response.headers) {
    if (header.field == http::Field::content_length || iequals(header.name, "Age") ||
        is_per_request(header) || http::has_name(left_out, header.name))
      continue;
    text.append(header.name).append(": ").append(header.value).append("\r\n");
    lines_.push_back({header.field, static_cast<std::uint32_t>(header.name.size()),
                      static_cast<std::uint32_t>(header.value.size())});
  }
  text_ = text;
}

void StoredHead::copy_to(http::Response& response) const {
  response.clear();
  response.status = status_;
  // The log reads the headers after the body has gone, and the entry with it.
  std::string_view rest = response.headers.text.keep(text_);
  response.phrase = rest.substr(0, phrase_size_);
  rest.remove_prefix(phrase_size_);
  for (const Line& line : lines_) {
    response.headers.add_borrowed(line.field, rest.substr(0, line.name_size),
                                  rest.substr(line.name_size + 2, line.value_size));
    rest.remove_prefix(line.name_size + line.value_size + 4);
  }
}

bool Entry::matches(const Key& wanted, const http::Headers& request) const {
  std::string variant(wanted.partition);
  selector.append_variant(variant, request, wanted.caller);
  return selector.admits(wanted.caller) && url == wanted.url && key == std::string_view(variant);
}

void Entry::set_tags(const http::Headers& response) {
  for (const auto& [field, name, value] : response) {
    const bool has_spaces = iequals(name, "Surrogate-Key");
    if (!has_spaces && !iequals(name, "Cache-Tag")) continue;
    for (std::string_view rest = value; !rest.empty();)
      tags.append(trim(take_until(rest, has_spaces ? ' ' : ','))).append("\n");
  }
}

bool Entry::has_tag(std::string_view tag) const {
  for (std::string_view rest = tags; !rest.empty();) {
    if (take_until(rest, '\n') == tag) return true;
  }
  return false;
}

std::uint64_t Entry::cost() const {
  // Its nodes in the index, its ghost, and the counts of owners.
  constexpr std::size_t overhead = 340;
  return sizeof(Entry) + (is_marker() ? 0 : sizeof(Content)) + overhead +
         2 * (heap::footprint(url.size()) + selector.names.size()) + heap::footprint(key.size()) +
         route.size() + head.memory() + heap::footprint(tags.capacity());
}

}  // namespace tidegate::cache
