#include "tidegate/cache/request_terms.hpp"

#include "tidegate/base/text.hpp"
#include "tidegate/http/header_values.hpp"

namespace tidegate::cache {

RequestTerms RequestTerms::of(const http::Request& request) {
  RequestTerms terms;
  bool has_directives = false;
  bool has_pragma = false;
  for (const auto& [field, name, value] : request.headers) {
    if (field != http::Field::other) continue;
    has_directives |= iequals(name, "Cache-Control");
    has_pragma |= iequals(name, "Pragma") && http::lists_token(value, "no-cache");
    terms.is_conditional |= iequals(name, "If-None-Match") || iequals(name, "If-Modified-Since");
    terms.has_precondition |= iequals(name, "If-Match") || iequals(name, "If-Unmodified-Since");
    terms.has_range |= iequals(name, "Range");
  }
  terms.directives.no_cache = has_pragma;
  if (has_directives)
    terms.directives = Directives::parse(request.headers.joined("Cache-Control").value_or(""));
  return terms;
}

}  // namespace tidegate::cache
