#include <array>
#include <span>
#include <vector>

#include <openssl/evp.h>
#include <re2/re2.h>

#include "libraries.hpp"
#include "read_only.hpp"
#include "resource_guard.hpp"
#include "tidegate/auth/digest.hpp"
#include "tidegate/base/text.hpp"
#include "tidegate/http/target.hpp"
#include "tidegate/net/base64.hpp"
#include "tidegate/net/openssl.hpp"

namespace tidegate::script {

namespace {

/// An argument that the function goes through once, in a call that cannot be interrupted.
std::string_view input_argument(lua_State* lua, int index) {
  const std::string_view text = text_argument(lua, index);
  ResourceGuard::of(lua).spend(256 + text.size());
  return text;
}

int sha256(lua_State* lua) {
  const auth::Digest digest = auth::Digest::of({input_argument(lua, 1)});
  return push(lua, {reinterpret_cast<const char*>(digest.words.data()), sizeof digest.words});
}

std::string hmac_of(const char* algorithm, std::string_view key, std::string_view data) {
  std::array<unsigned char, EVP_MAX_MD_SIZE> mac{};
  std::size_t size = 0;
  if (EVP_Q_mac(nullptr, "HMAC", nullptr, algorithm, nullptr, key.data(), key.size(),
                net::unsigned_bytes(data), data.size(), mac.data(), mac.size(), &size) == nullptr)
    fail("cannot make an HMAC: {}", net::take_openssl_error());
  return {reinterpret_cast<const char*>(mac.data()), size};
}

int hmac(lua_State* lua) {
  static constexpr std::array<const char*, 5> algorithms = {"sha1", "sha256", "sha384", "sha512", nullptr};
  const char* algorithm =
      algorithms.at(static_cast<std::size_t>(luaL_checkoption(lua, 1, nullptr, algorithms.data())));
  const std::string_view key = input_argument(lua, 2);
  return push(lua, hmac_of(algorithm, key, input_argument(lua, 3)));
}

int hex(lua_State* lua) {
  return push(lua, to_hex(input_argument(lua, 1)));
}

int escape(lua_State* lua) {
  return push(lua, http::percent_encode(input_argument(lua, 1)));
}

int encode_base64(lua_State* lua) {
  return push(lua, net::encode_base64(input_argument(lua, 1)));
}

int call_base64(lua_State* lua) {
  lua_remove(lua, 1);
  return encode_base64(lua);
}

int decode_base64(lua_State* lua) {
  const std::optional<std::string> bytes = net::decode_base64(input_argument(lua, 1));
  return bytes ? push(lua, *bytes) : push_or_nil(lua, {});
}

int equal(lua_State* lua) {
  const std::string_view one = input_argument(lua, 1);
  lua_pushboolean(lua, auth::same_secret(one, text_argument(lua, 2)) ? 1 : 0);
  return 1;
}

const RE2& pattern_argument(lua_State* lua) {
  constexpr std::size_t max_size = 4096;
  constexpr std::size_t max_cached = 64;
  thread_local TextMap<std::unique_ptr<RE2>> cache;
  const std::string_view text = text_argument(lua, 2);
  if (const auto found = cache.find(text); found != cache.end()) return *found->second;

  if (text.size() > max_size) fail_argument(lua, 2, fmt::format("a pattern is {} bytes at most", max_size));
  ResourceGuard::of(lua).enforce();
  RE2::Options options;
  options.set_log_errors(false);
  options.set_max_mem(512 * 1024);
  auto pattern = std::make_unique<RE2>(std::string(text), options);
  if (!pattern->ok()) fail_argument(lua, 2, printable(pattern->error()));
  if (cache.size() == max_cached) cache.clear();
  return *cache.emplace(text, std::move(pattern)).first->second;
}

/// RE2 cannot be interrupted, so a search that could take too long is not begun.
void require_time(lua_State* lua, const RE2& pattern, std::size_t size, double nanoseconds_per_step) {
  ResourceGuard& guard = ResourceGuard::of(lua);
  const std::size_t steps = size * static_cast<std::size_t>(pattern.ProgramSize());
  const Duration max_cpu = guard.budget().max_cpu;
  if (static_cast<double>(steps) * nanoseconds_per_step > static_cast<double>(max_cpu.count()))
    fail("a text of {} bytes is too long for this pattern, with a cpu of {}", size, format_duration(max_cpu));
  guard.spend(steps);
}

/// As string.match does, it gives the groups, or else the whole match.
int match(lua_State* lua) {
  const std::string_view subject = text_argument(lua, 1);
  const re2::StringPiece text(subject.data(), subject.size());
  const RE2& pattern = pattern_argument(lua);
  // Where a match lies is nearly always found by a DFA. Its groups take a step for each byte and instruction.
  require_time(lua, pattern, text.size(), 0.125);
  re2::StringPiece whole;
  if (!pattern.Match(text, 0, text.size(), RE2::UNANCHORED, &whole, 1)) return push_or_nil(lua, {});
  const int group_count = pattern.NumberOfCapturingGroups();
  if (group_count == 0) return push(lua, {whole.data(), whole.size()});

  require_time(lua, pattern, whole.size(), 4);
  std::vector<re2::StringPiece> groups(static_cast<std::size_t>(group_count) + 1);
  const auto start = static_cast<std::size_t>(whole.data() - text.data());
  pattern.Match(text, start, start + whole.size(), RE2::ANCHOR_BOTH, groups.data(), group_count + 1);
  luaL_checkstack(lua, group_count, "too many groups");
  for (const re2::StringPiece group : std::span(groups).subspan(1)) push(lua, {group.data(), group.size()});
  return group_count;
}

}  // namespace

void add_text_functions(lua_State* lua) {
  // OpenSSL takes milliseconds to load its algorithms, which would count against the first request.
  hmac_of("sha256", "key", "");
  add_functions(lua, {{"sha256", bound<sha256>},
                      {"hmac", bound<hmac>},
                      {"hex", bound<hex>},
                      {"escape", bound<escape>},
                      {"equal", equal},
                      {"match", bound<match>}});
  lua_newtable(lua);
  add_functions(lua, {{"encode", bound<encode_base64>}, {"decode", bound<decode_base64>}});
  make_read_only(lua, bound<call_base64>);
  lua_setfield(lua, -2, "base64");
}

}  // namespace tidegate::script
