#include "tidegate/net/peer_certificate.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <openssl/x509v3.h>

#include "tidegate/base/text.hpp"
#include "tidegate/net/openssl.hpp"

namespace tidegate::net {
namespace {

std::vector<std::string> alternative_names(const X509& certificate, int type) {
  std::vector<std::string> names;
  const Owned<GENERAL_NAMES, GENERAL_NAMES_free> list(
      static_cast<GENERAL_NAMES*>(X509_get_ext_d2i(&certificate, NID_subject_alt_name, nullptr, nullptr)));
  for (int i = 0; i < sk_GENERAL_NAME_num(list.get()); ++i) {
    const GENERAL_NAME* name = sk_GENERAL_NAME_value(list.get(), i);
    if (name->type == type) names.push_back(PeerCertificate::normal_name(text_of(name->d.ia5)));
  }
  return names;
}

/// Empty text if it has none.
std::string common_name(const X509& certificate) {
  const X509_NAME* subject = X509_get_subject_name(&certificate);
  const X509_NAME_ENTRY* entry =
      X509_NAME_get_entry(subject, X509_NAME_get_index_by_NID(subject, NID_commonName, -1));
  unsigned char* utf8 = nullptr;
  const int size = entry != nullptr ? ASN1_STRING_to_UTF8(&utf8, X509_NAME_ENTRY_get_data(entry)) : 0;
  std::string name =
      lowercase({reinterpret_cast<const char*>(utf8), static_cast<std::size_t>(std::max(size, 0))});
  OPENSSL_free(utf8);
  return name;
}

bool is_uri(std::string_view name) {
  return contains(name, "://");
}

}  // namespace

std::string PeerCertificate::normal_name(std::string_view name) {
  return is_uri(name) ? std::string(name) : lowercase(name);
}

PeerCertificate PeerCertificate::of(const X509& certificate) {
  std::vector<std::string> others = alternative_names(certificate, GEN_DNS);
  others.push_back(common_name(certificate));
  // An authority that vets URIs may take any text for a CN.
  std::erase_if(others, is_uri);

  PeerCertificate peer{
      alternative_names(certificate, GEN_URI),
      issuer_and_serial(X509_get_issuer_name(&certificate), X509_get0_serialNumber(&certificate))};
  peer.names.insert(peer.names.end(), others.begin(), others.end());
  std::erase_if(peer.names, [](const std::string& name) {
    return name.empty() || std::ranges::any_of(name, is_control);
  });
  return peer;
}

std::vector<std::string> host_names_of(const X509& certificate) {
  std::vector<std::string> names = alternative_names(certificate, GEN_DNS);
  if (std::string name = common_name(certificate); names.empty() && !name.empty())
    names.push_back(std::move(name));
  return names;
}

std::string issuer_and_serial(const X509_NAME* issuer, const ASN1_INTEGER* serial) {
  return fmt::format("{:x} {}", X509_NAME_hash_ex(issuer, nullptr, nullptr, nullptr), text_of(serial));
}

}  // namespace tidegate::net
