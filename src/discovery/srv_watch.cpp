#include "srv_watch.hpp"

#include "tidegate/net/name_watch.hpp"
#include "tidegate/net/waits.hpp"

namespace tidegate::discovery {

SrvWatch::SrvWatch(QueryContext& context, net::BlockingPool& threads, DnsServers servers,
                   const std::string& name, Duration refresh)
    : query(context, "DNS", name), servers_(std::move(servers)), name_(name) {
  task_.start(follow(threads, refresh));
}

Task<> SrvWatch::follow(net::BlockingPool& threads, Duration refresh) {
  const auto look_up = [servers = servers_, name = name_] { return look_up_srv(servers, name); };
  constexpr int needed = net::NameWatch::empty_answers_to_believe;
  Time empty_since;
  for (int empty_answers = 0;;) {
    Duration pause = refresh;
    try {
      Answer answer = co_await net::result_on(threads, look_up);
      const bool is_empty = answer.instances.empty() && answer.skipped == 0;
      empty_answers = is_empty ? std::min(empty_answers + 1, needed) : 0;
      if (empty_answers == 1) empty_since = Clock::now();
      if (is_empty && answer.warning.empty()) answer.warning = "the name has no SRV record";
      answer.is_tentative =
          is_empty && (empty_answers < needed || Clock::now() - empty_since < (needed - 1) * refresh);
      // With no endpoint at all, requests are failing, so it asks sooner.
      if (is_empty) pause = std::min<Duration>(refresh, 1s);
      last = std::move(answer);
      query.succeed();
      query.changed.notify();
    } catch (const std::exception& error) {
      empty_answers = 0;
      query.fail(cause_of(error));
      pause = query.backoff();
    }
    co_await net::sleep_for(pause);
  }
}

}  // namespace tidegate::discovery
