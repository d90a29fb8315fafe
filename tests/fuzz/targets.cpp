#include "fuzz/targets.hpp"

#include <sstream>

#include <openssl/hmac.h>

#include "fuzz/common.hpp"
#include "support/files.hpp"
#include "support/tokens.hpp"
#include "tidegate/auth/token.hpp"
#include "tidegate/cli/log_reader.hpp"
#include "tidegate/gateway/snapshot.hpp"
#include "tidegate/http/target.hpp"
#include "tidegate/net/openssl.hpp"
#include "tidegate/net/proxy_protocol.hpp"
#include "tidegate/proxy/forwarding.hpp"
#include "tidegate/proxy/simulated_exchange.hpp"
#include "tidegate/review/diff.hpp"

namespace tidegate::test {

namespace {

void fuzz_path(std::string_view input) {
  Arena arena;
  const auto path = http::normalize_path(input, arena);
  if (!path) return;
  for (const std::string_view form : {path->forwarded, path->matched})
    require(!contains(form, "/../") && !form.ends_with("/.."), "no dot segment is left");
  const auto again = http::normalize_path(path->forwarded, arena);
  require(again && again->matched == path->matched, "a second gateway sees the same path");
}

void fuzz_proxy_protocol(std::string_view input) {
  using State = net::ProxyHeader::State;
  const net::ProxyHeader header = net::ProxyHeader::parse(input);
  if (header.state != State::complete) return;
  require(header.size <= input.size(), "the header is within the input");
  require(net::ProxyHeader::parse(input.substr(0, header.size - 1)).state == State::incomplete,
          "part of a header is waited on");
}

void fuzz_forwarded(std::string_view input) {
  worker().call([&] {
    const proxy::SimulatedExchange exchange;
    exchange->info.client = exchange->info.peer = net::Ip::from("10.0.0.1").value();
    exchange->info.client_text = exchange->info.peer_text = "10.0.0.1";
    while (!input.empty()) {
      const std::string_view value = take_until(input, '\n');
      if (http::is_field_value(value)) exchange->request.headers.add("X-Forwarded-For", value);
    }
    proxy::identify_client(*exchange, std::array{net::Cidr::parse("10.0.0.0/8")});
    require(net::Ip::from(exchange->info.client_text) == exchange->info.client, "the client is an address");
  });
}

void fuzz_config(std::string_view input) {
  static const TempDir dir;
  // Keys that name files could be led to any file of the machine.
  for (const std::string_view word : {"file", "include", "cert", "ca:", "ca\"", "public_key", "\\"}) {
    if (contains(input, word)) return;
  }
  const gateway::Loaded loaded = gateway::load(dir.write("fuzz.yaml", input));
  require((loaded.snapshot == nullptr) != loaded.errors.empty(), "a config loads or says why not");
  if (!loaded.snapshot) return;
  config::to_json(loaded.snapshot->options);
  require(review::Diff(*loaded.snapshot, *loaded.snapshot).empty(), "a config does not differ from itself");
}

/// The input is tried as a token, and as a header and claims that are rightly signed.
void fuzz_jwt(std::string_view input) {
  const std::string secret(32, 's');
  const auth::KeySet keys{{auth::SigningKey{.secret = secret}}};
  require(!auth::Token::verify(input, keys).token, "a token needs the secret");
  const std::string header = base64url(take_until(input, '\n'));
  const std::string text = header + "." + base64url(input);
  std::string mac(32, '\0');
  HMAC(EVP_sha256(), secret.data(), 32, net::unsigned_bytes(text), text.size(),
       reinterpret_cast<unsigned char*>(mac.data()), nullptr);
  auth::Token::verify(text + "." + base64url(mac), keys);
}

void fuzz_jwks(std::string_view input) {
  try {
    for (const auth::SigningKey& key : auth::KeySet::from_jwks(input, true).keys) {
      require(key.secret.empty(), "a fetched set has no secrets");
      for (const char* algorithm : {"RS256", "PS384", "ES256", "EdDSA", "HS256"})
        key.verifies(algorithm, "text", std::string(64, 'x'));
    }
  } catch (const config::Invalid&) {
    return;
  }
}

void fuzz_access_log(std::string_view input) {
  // The reader's buffer is dear under the sanitizer, and a single line does not need it.
  if (!contains(input, "\n")) return static_cast<void>(cli::LogEntry::parse(input));
  std::istringstream stream{std::string(input)};
  cli::LogTally tally;
  std::uint64_t taken = 0;
  cli::read_log(stream, tally, [&](const cli::LogEntry&) { ++taken; });
  require(taken + tally.skipped <= tally.lines, "no line counts twice");
}

}  // namespace

const std::map<std::string_view, FuzzTarget>& fuzz_targets() {
  static const std::map<std::string_view, FuzzTarget> all = {
      {"access_log", fuzz_access_log},
      {"acme_record", fuzz_acme_record},
      {"acme_reply", fuzz_acme_reply},
      {"beast_agreement", fuzz_beast_agreement},
      {"cache_headers", fuzz_cache_headers},
      {"config", fuzz_config},
      {"content_coding", fuzz_content_coding},
      {"forwarded", fuzz_forwarded},
      {"frames", fuzz_frames},
      {"handover", fuzz_handover},
      {"handover_channel", fuzz_handover_channel},
      {"http1_reply", fuzz_http1_reply},
      {"http1_request", fuzz_http1_request},
      {"http2_reply", fuzz_http2_reply},
      {"http2_request", fuzz_http2_request},
      {"import_kong", fuzz_import_kong},
      {"import_openapi", fuzz_import_openapi},
      {"import_spring", fuzz_import_spring},
      {"jwks", fuzz_jwks},
      {"jwt", fuzz_jwt},
      {"kubernetes_objects", fuzz_kubernetes_objects},
      {"limit_handover", fuzz_limit_handover},
      {"local_file", fuzz_local_file},
      {"lua", fuzz_lua},
      {"path", fuzz_path},
      {"pattern", fuzz_pattern},
      {"proxy_headers", fuzz_proxy_headers},
      {"proxy_protocol", fuzz_proxy_protocol},
      {"redis_note", fuzz_redis_note},
      {"registry_reply", fuzz_registry_reply},
      {"service_reply", fuzz_service_reply},
      {"settings", fuzz_settings},
      {"srv_reply", fuzz_srv_reply},
  };
  return all;
}

}  // namespace tidegate::test
