#include <cstring>
#include <future>

#include "../../src/gateway/handover_messages.hpp"
#include "fuzz/common.hpp"
#include "fuzz/targets.hpp"
#include "support/files.hpp"
#include "tidegate/base/json_reader.hpp"
#include "tidegate/base/log.hpp"
#include "tidegate/net/task_handle.hpp"
#include "tidegate/server/handover_channel.hpp"

namespace tidegate::test {

namespace {

using ratelimit::Algorithm;
using ratelimit::LocalStore;
using Sizes = std::array<std::uint32_t, 2>;

/// Nothing in it calls out, and nobody calls it.
constexpr std::string_view idle_config = R"(
listeners: [{address: "127.0.0.1:0"}]
server: {workers: 1, watch_config: false}
upstreams: {app: {endpoints: ["127.0.0.1:1", "127.0.0.1:2"]}}
routes: [{name: all, upstream: app, breaker: {error_percent: 25}}]
)";

void restore_heads(const gateway::Gateway& gateway, std::string_view heads) {
  while (!heads.empty()) {
    const boost::json::value head = parse_json(take_until(heads, '\n'));
    unless_refused<std::runtime_error>([&] {
      if (text_at(head, {"type"}) != "socket") return gateway::restore_state(gateway, head, {});
      gateway::inherited_binding(head, Descriptor(::socket(AF_UNIX, SOCK_STREAM, 0)));
    });
  }
  for (const std::string& head : gateway::state_heads(gateway)) {
    require(parse_json(head).is_object(), "what was handed over can be handed on");
    gateway::restore_state(gateway, parse_json(head), {});
  }
}

/// Gives the bytes that the first message took, or 0 if there is none.
Task<> receive_one(Descriptor socket, std::promise<std::size_t>& taken) {
  server::HandoverChannel channel(std::move(socket));
  try {
    const server::HandoverChannel::Message message = co_await channel.receive();
    taken.set_value(sizeof(Sizes) + message.head.size() + message.payload.size());
  } catch (const std::runtime_error&) {
    taken.set_value(0);
  }
}

}  // namespace

void fuzz_handover_channel(std::string_view input) {
  Sizes sizes{};
  input.copy(reinterpret_cast<char*>(sizes.data()), sizeof sizes);
  // Room for such a part is allowed, but making it would take all of the fuzzer's time.
  if (const std::size_t larger = std::max(sizes[0], sizes[1]);
      larger > 1024 * 1024 && larger <= server::HandoverChannel::max_part_size)
    return;

  std::array<int, 2> ends{};
  ::socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data());
  require(::write(Descriptor(ends[0]).get(), input.data(), input.size()) == std::ssize(input),
          "the input fits in the socket");
  std::promise<std::size_t> taken;
  net::TaskHandle task;
  worker().call([&] { task.start(receive_one(Descriptor(ends[1]), taken)); });
  const std::size_t size = taken.get_future().get();
  worker().call([&] { task.abandon(); });
  const std::size_t announced = sizeof sizes + sizes[0] + sizes[1];
  require(size == (announced <= input.size() ? announced : 0), "a message arrives whole or not at all");
}

/// A message's head is on each line. Each input gets a new gateway, so that none depends on an earlier one.
void fuzz_handover(std::string_view input) {
  static const TempDir dir;
  // A gateway sets the level of the whole process's log.
  static const std::filesystem::path file =
      dir.write("fuzz.yaml", fmt::format("{}log: {{level: {}, access: off}}", idle_config,
                                         log::enabled(log::Level::info) ? "info" : "off"));
  const auto destroy = [](gateway::Gateway* made) { worker().call([made] { delete made; }); };
  std::promise<std::string> started;
  std::unique_ptr<gateway::Gateway, decltype(destroy)> gateway(nullptr, destroy);
  worker().call([&] {
    gateway.reset(new gateway::Gateway(file, {}, {}, {}));
    gateway->start([] { return nullptr; }, [&](const std::string& error) { started.set_value(error); });
  });
  require(started.get_future().get().empty(), "the gateway starts");
  worker().call([&] { restore_heads(*gateway, input); });
}

/// A byte chooses the rule, and another says whether the words after it are a journal or a part.
void fuzz_limit_handover(std::string_view input) {
  constexpr std::size_t max_keys = 16;
  constexpr Micros minute = 60'000'000;
  constexpr Micros now = 1'800'000'000'000'000;
  if (input.size() < 2 + sizeof(std::int64_t)) return;
  const std::size_t choice = static_cast<unsigned char>(input[0]);
  const bool is_journal = input[1] != 0;
  input.remove_prefix(2);
  LocalStore::Words words(input.size() / sizeof(std::int64_t));
  std::memcpy(words.data(), input.data(), words.size() * sizeof(std::int64_t));

  const ratelimit::Rule rule =
      choice < ratelimit::algorithm_names.size()
          ? ratelimit::Rule{static_cast<Algorithm>(choice), minute, 10, 10}
          : ratelimit::Rule{Algorithm::fixed_window, minute * 60 * 24, 10, 10,
                            &ratelimit::Calendar::of(ratelimit::Calendar::Unit::day, "Europe/Berlin")};
  LocalStore store(rule.algorithm, rule.per, rule.calendar);
  // An empty part fixes the table's secret, which would otherwise be drawn at random.
  store.restore_part(LocalStore::Words{1, 0, 0}, max_keys, now);
  unless_refused<std::runtime_error>(
      [&] { is_journal ? store.replay_journal(words, max_keys) : store.restore_part(words, max_keys, now); });
  store.take(hash128("ann"), rule, 1, now, max_keys);
  store.sweep(now + minute);
  require(store.size() <= max_keys, "a handover keeps to the bound on keys");
}

}  // namespace tidegate::test
