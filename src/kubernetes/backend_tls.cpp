#include "backend_tls.hpp"

#include <algorithm>

#include <fmt/format.h>

namespace tidegate::kubernetes {

BackendTls::BackendTls(Context& context) : context_(context) {
  for (const Object* object : context.oldest_first({Kind::backend_tls_policy})) {
    Policy& policy = policies_.emplace_back(Policy{object});
    for (const json::value& reference : items_at(object->spec(), {"targetRefs"})) {
      if (!refers_to(reference, Kind::service)) continue;
      const ObjectId id{Kind::service, object->namespace_name, std::string(text_at(reference, {"name"}))};
      std::vector<Target>& targets = by_service_[id];
      const std::string_view port_name = text_at(reference, {"sectionName"});
      (std::ranges::count(targets, port_name, &Target::port_name) > 0 ? policy.has_lost : policy.has_won) =
          true;
      const Object* service = context.find(id);
      targets.push_back({port_name, &policy,
                         service != nullptr && !port_name.empty() && !has_section(*service, port_name)});
      if (targets.back().is_misnamed)
        policy.refusal =
            Fault("TargetNotFound", fmt::format("{} has no port named \"{}\"", id.title(), port_name));
    }
    try {
      read(policy);
    } catch (const Fault& fault) {
      policy.refusal = fault.as_invalid();
    }
  }
}

void BackendTls::read(Policy& policy) {
  const json::value& validation = map_in(policy.object->spec(), "validation");
  if (!list_in(validation, "subjectAltNames").empty()) throw Fault("subjectAltNames is not supported");
  const std::string_view hostname = text_in(validation, "hostname");
  if (hostname.empty()) throw Fault("validation needs a hostname");
  json::object tls{{"server_name", hostname}, {"verify", true}};
  if (const auto references = list_in(validation, "caCertificateRefs"); !references.empty()) {
    const std::string authorities = authorities_of(policy, references);
    // The name tells when the content has changed.
    const std::string name = fmt::format("ca.crt ({:016x})", hash64(authorities));
    context_.give_files(*policy.object, {{name, authorities}});
    tls["ca"] = name;
  } else if (text_in(validation, "wellKnownCACertificates") != "System") {
    throw Fault("validation needs caCertificateRefs, or wellKnownCACertificates: System");
  }
  policy.keys["tls"] = std::move(tls);
}

std::string BackendTls::authorities_of(Policy& policy, std::span<const json::value> references) {
  std::string all;
  for (const json::value& reference : references) {
    const ObjectId id{Kind::config_map, policy.object->namespace_name,
                      std::string(text_at(reference, {"name"}))};
    const Object* found = context_.find(id);
    try {
      if (!refers_to(reference, Kind::config_map))
        throw Fault("InvalidKind", "a caCertificateRef must be a ConfigMap");
      if (found == nullptr) throw config::Invalid(fmt::format("there is no {}", id.title()));
      const config::File file{fmt::format("ca.crt of {}", id.title()),
                              std::string(without_bom(text_at(found->whole, {"data", "ca.crt"})))};
      const auto checked = context_.config.state().keep<net::TlsClientOptions>(
          fmt::format("authorities {} {}", id.key(), found->fingerprint));
      if (!checked->context) {
        checked->ca = file;
        checked->prepare();
      }
      all.append(file.content).append("\n");
    } catch (const Fault& fault) {
      policy.unresolved = fault;
    } catch (const config::Invalid& invalid) {
      policy.unresolved = Fault("InvalidCACertificateRef", invalid.what());
    }
  }
  if (all.empty()) throw Fault("NoValidCACertificate", policy.unresolved.value().what());
  return all;
}

std::optional<Part> BackendTls::part_for(const Object& service, std::string_view port_name,
                                         const Ancestors& ancestors) {
  const auto found = by_service_.find(service);
  if (found == by_service_.end()) return std::nullopt;
  const std::vector<Target>& targets = found->second;
  for (const Target& target : targets) target.policy->ancestors.insert(ancestors.begin(), ancestors.end());
  auto best = std::ranges::find(targets, port_name, &Target::port_name);
  if (best == targets.end()) best = std::ranges::find(targets, "", &Target::port_name);
  // It may have meant this port, which must not then be called without TLS.
  if (best == targets.end()) best = std::ranges::find(targets, true, &Target::is_misnamed);
  if (best == targets.end()) return std::nullopt;
  const Policy& policy = *best->policy;
  if (const auto& fault = policy.refusal ? policy.refusal : policy.unresolved)
    throw Fault("InvalidBackendTLSPolicy",
                fmt::format("{} cannot be applied: {}", policy.object->title(), fault->what()));
  return Part{policy.object, policy.keys};
}

void BackendTls::write_statuses() {
  for (Policy& policy : policies_) {
    if (policy.has_lost && !policy.has_won)
      policy.refusal = Fault("Conflicted", "an older policy has the same target");
    if (const auto& fault = policy.refusal ? policy.refusal : policy.unresolved;
        fault && !policy.ancestors.empty())
      context_.note_fault(*policy.object, fault->what());
    context_.set_ancestors(*policy.object, policy.ancestors, [&](const ObjectId& /*ancestor*/) {
      return json::array{condition(*policy.object, "Accepted", policy.refusal),
                         condition(*policy.object, "ResolvedRefs", policy.unresolved)};
    });
  }
}

}  // namespace tidegate::kubernetes
