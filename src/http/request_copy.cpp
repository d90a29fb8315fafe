#include "tidegate/http/request_copy.hpp"

namespace tidegate::http {

void RequestCopy::fill(const Exchange& original, Exchange& copy) {
  copy.request.copy_head(original.request);
  copy.request.headers.remove_any(set_of(Field::expect));
  const auto keep = [&](const Pairs& pairs, Pairs& kept) {
    for (const auto& [name, value] : pairs) kept.emplace_back(copy.keep(name), copy.keep(value));
  };
  keep(original.params, copy.params);
  keep(original.stripped_credentials, copy.stripped_credentials);

  RequestInfo& info = copy.info;
  info.peer = original.info.peer;
  info.client = original.info.client;
  info.tls = original.info.tls;
  info.pinned_pools = &pinned_pools_;
  for (const auto text :
       {&RequestInfo::peer_text, &RequestInfo::client_text, &RequestInfo::protocol, &RequestInfo::listener,
        &RequestInfo::host, &RequestInfo::target, &RequestInfo::path})
    info.*text = copy.keep(original.info.*text);
  if (original.info.certificate != nullptr) info.certificate = &(certificate_ = *original.info.certificate);

  const Caller& caller = original.info.caller;
  if (caller.claims != nullptr) {
    keep(caller.claims->texts, claims_.texts);
    keep(caller.claims->items, claims_.items);
  }
  for (const std::string_view group : caller.groups) groups_.push_back(copy.keep(group));
  info.caller = {copy.keep(caller.consumer),
                 copy.keep(caller.plan),
                 copy.keep(caller.credential),
                 groups_,
                 caller.claims != nullptr ? &claims_ : nullptr,
                 caller.is_listed};
}

}  // namespace tidegate::http
