#include "tidegate/net/resolver.hpp"

#include <algorithm>

#include <netdb.h>

#include "tidegate/base/text.hpp"
#include "tidegate/net/socket.hpp"
#include "tidegate/net/waits.hpp"
#include "tidegate/net/worker.hpp"

namespace tidegate::net {

namespace {

std::vector<std::string> system_lookup(const std::string& name) {
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  errno = 0;
  const int error = ::getaddrinfo(name.c_str(), nullptr, &hints, &found);
  // Without a descriptor, the resolver may say that it found nothing.
  if (error != 0 && is_shortage(errno)) throw std::runtime_error(errno_text(errno));
  if (error == EAI_NONAME || error == EAI_NODATA) return {};
  if (error != 0) throw std::runtime_error(::gai_strerror(error));
  const std::unique_ptr<addrinfo, decltype(&::freeaddrinfo)> owner(found, ::freeaddrinfo);
  std::vector<std::string> addresses;
  for (; found != nullptr; found = found->ai_next) addresses.push_back(Ip::of(*found->ai_addr).text());
  return addresses;
}

Resolver::Answer ask(const Resolver::Lookup& lookup, const std::string& name) {
  Resolver::Answer answer;
  try {
    for (const std::string& text : lookup(name)) {
      if (const auto ip = Ip::from(text)) answer.addresses.push_back(*ip);
    }
    answer.has_no_record = answer.addresses.empty();
    if (answer.has_no_record) answer.error = "the name has no address";
  } catch (const std::runtime_error& error) {
    answer.error = error.what();
  }
  // If none has a route, they stay, so that the failure to connect says why.
  const auto is_routed = [](const Ip& ip) { return has_route({ip, 1}); };
  const auto unrouted = std::partition(answer.addresses.begin(), answer.addresses.end(), is_routed);
  if (unrouted != answer.addresses.begin()) answer.addresses.erase(unrouted, answer.addresses.end());
  std::ranges::sort(answer.addresses);
  answer.addresses.erase(std::unique(answer.addresses.begin(), answer.addresses.end()),
                         answer.addresses.end());
  return answer;
}

}  // namespace

Resolver::Resolver(Lookup lookup) {
  set_lookup(std::move(lookup));
}

void Resolver::set_lookup(Lookup lookup) {
  lookup_ = lookup ? std::move(lookup) : system_lookup;
}

void Resolver::resolve(const std::string& name, std::function<void(const Answer&)> done) {
  const auto reply = [mailbox = Worker::current().mailbox(), done = std::move(done)](const Answer& answer) {
    mailbox->post([done, answer] { done(answer); });
  };
  if (const auto ip = Ip::from(name)) return reply({{*ip}, {}});
  if (!threads_.submit([reply, name, lookup = lookup_] { reply(ask(lookup, name)); }))
    reply({{}, "too many lookups are waiting"});
}

Task<Resolver::Answer> Resolver::resolve(std::string name) {  // NOLINT(performance-unnecessary-value-param)
  Answer answer;
  if (const auto ip = Ip::from(name)) {
    answer.addresses.push_back(*ip);
    co_return answer;
  }
  const auto look_up = [name, lookup = lookup_] { return ask(lookup, name); };
  try {
    answer = co_await result_on(threads_, look_up);
  } catch (const boost::system::system_error&) {
    throw;
  } catch (const std::runtime_error& error) {
    answer.error = error.what();
  }
  co_return answer;
}

}  // namespace tidegate::net
