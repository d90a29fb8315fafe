#include "tidegate/cache/options.hpp"

#include "tidegate/config/scalars.hpp"

namespace tidegate::cache {

void StoreOptions::describe(config::Fields& fields) {
  fields.add("max_size", max_size, config::Size{64 * 1024},
             "The memory that stored replies may take, over all routes.");
}

void RouteOptions::describe(config::Fields& fields) {
  using namespace config;
  fields.add("ttl", defaults.ttl, Or{"off", Span{}},
             "How long a reply is fresh that does not say so itself.");
  fields.add("heuristic", defaults.is_heuristic, Boolean{},
             "Such a reply is fresh for a tenth of the time since its Last-Modified, up to a day.");
  fields.add("stale_while_revalidate", defaults.stale_while_revalidate, Span{0s},
             "How long a stale reply is served while a new one is fetched, unless it says so itself.");
  fields.add("stale_if_error", defaults.stale_if_error, Span{0s},
             "How long a stale reply is served in place of a failure, unless it says so itself.");
  fields.add("key", key.parts, List{Parsed<http::Attribute>{}}, "What else replies are kept apart by.");
  fields.add("ignore_query", ignored_parameters, List{Text{}},
             "Query parameters that are left out of the key. A * stands for any text.");
  fields.add("max_object", max_object, Size{1, 1024 * 1024 * 1024}, "The largest body that is stored.");
  fields.add("collapse", collapses, Boolean{}, "Whether concurrent misses of one key share one call.");
  if (fields.checking() && defaults.ttl && defaults.is_heuristic)
    fields.error("heuristic", "has no effect beside a ttl");
}

}  // namespace tidegate::cache
