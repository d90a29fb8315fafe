#include <algorithm>

#include <boost/container/small_vector.hpp>
#include <fmt/format.h>

#include "auth_filter.hpp"
#include "tidegate/filters/entry.hpp"
#include "tidegate/filters/make.hpp"

namespace tidegate::filters {

using http::Reason;
using Result = Check::Result;

namespace {

constexpr std::size_t max_members = 16;

struct MemberFormat : Entry::Format {
  void read(const config::Node& node, config::Reader& reader, Entry& entry) const {
    Format::read(node, reader, entry);
    if (!entry.ids.empty())
      throw config::Invalid(
          "cannot have an id; give it to the any_of, which is skipped or replaced as a whole");
    if (dynamic_cast<const AuthFilter*>(entry.filter.get()) == nullptr)
      throw config::Invalid(
          fmt::format("takes one of the filters {}", fmt::join(names_of(auth_kinds()), ", ")));
  }

  static void schema(JsonWriter& json) { schema_of(json, auth_kinds(), false); }
};

}  // namespace

class AnyOf final : public Filter {
 public:
  void describe(config::Fields& fields) override {
    if (fields.checking() && !fields.has("filters"))
      throw config::Invalid("takes a list of auth filters, as in [api_key, basic_auth]");
    fields.require("filters", entries_, config::non_empty_list(MemberFormat{}),
                   "Auth filters. The first whose credential verifies decides who the caller is.");
    fields.add("optional", is_optional_, config::Boolean{},
               "Lets a request with no credential for any of them pass, as no consumer.");
    if (!fields.checking()) return;
    if (entries_.size() > max_members)
      fields.error("filters", fmt::format("takes at most {} filters", max_members));
    for (const Entry& entry : entries_) members_.push_back(dynamic_cast<AuthFilter*>(entry.filter.get()));
    is_optional_ |= std::ranges::any_of(members_, &AuthFilter::is_optional);
    for (AuthFilter* member : members_) member->is_optional = is_optional_;
  }

  void prepare(Context& context) override {
    consumers_ = context.consumers;
    const config::Place own_place = context.place;
    for (const Entry& entry : entries_) {
      context.place = entry.place;
      entry.filter->prepare(context);
    }
    context.place = own_place;
  }

  bool sets_own_deadline() const override { return true; }
  bool authenticates() const override { return !is_optional_; }
  CacheImpact cache_impact() const override { return {.controls_access = true}; }
  std::vector<const Filter*> alternatives() const override { return {members_.begin(), members_.end()}; }

  Identity provided_identity() const override {
    Identity most = Identity::none;
    for (const AuthFilter* member : members_) most = std::max(most, member->provided_identity());
    return most;
  }

  Verdict on_request(http::Exchange& exchange) const override {
    Checks checks;
    while (goes_on(checks)) checks.push_back(members_[checks.size()]->verify(exchange));
    return checks.back().result == Result::pending ? Verdict::wait : conclude(exchange, checks);
  }

  Task<Verdict> on_request_async(http::Exchange& exchange) const override {
    Checks checks;
    while (goes_on(checks)) {
      const AuthFilter& member = *members_[checks.size()];
      Check check = member.verify(exchange);
      if (check.result == Result::pending) check = co_await member.verify_async(exchange);
      if (exchange.stopped()) co_return refuse_stopped(exchange);
      checks.push_back(check);
    }
    co_return conclude(exchange, checks);
  }

  void on_response(http::Exchange& exchange) const override {
    for (const AuthFilter* member : members_) member->on_response(exchange);
  }

  Verdict simulate(http::Exchange& exchange, Simulation& simulation) const override {
    if (simulation.logged) return replay(exchange, simulation);
    Checks checks;
    while (goes_on(checks)) {
      simulation.detail.clear();
      checks.push_back(members_[checks.size()]->verify_offline(exchange, simulation));
    }
    const Verdict verdict = conclude(exchange, checks);
    if (verdict != Verdict::pass) return verdict;
    describe_caller(exchange, simulation);
    if (checks.back().result == Result::verified)
      simulation.detail = fmt::format("{}: {}", entries_[checks.size() - 1].type, simulation.detail);
    return verdict;
  }

 private:
  /// One for each member that has been tried.
  using Checks = boost::container::small_vector<Check, 4>;

  bool goes_on(const Checks& checks) const {
    return checks.empty() || (checks.size() < members_.size() && checks.back().result != Result::verified &&
                              checks.back().result != Result::pending);
  }

  Verdict conclude(http::Exchange& exchange, const Checks& checks) const {
    const Check& last = checks.back();
    const AuthFilter* winner = last.result == Result::verified ? members_[checks.size() - 1] : nullptr;
    const auto is_absent = [](const Check& check) { return check.result == Result::absent; };
    if (winner == nullptr && !(is_optional_ && std::ranges::all_of(checks, is_absent)))
      return reject(exchange, checks);
    for (const AuthFilter* member : members_) {
      if (member != winner) member->remove_credentials(exchange, last.credential);
    }
    return winner != nullptr ? winner->accept(exchange, last) : Verdict::pass;
  }

  Verdict reject(http::Exchange& exchange, const Checks& checks) const {
    const auto first = [&](Result result) { return std::ranges::find(checks, result, &Check::result); };
    if (const auto unavailable = first(Result::unavailable); unavailable != checks.end())
      return refuse(exchange, Reason::auth_unavailable, unavailable->detail);
    if (const auto redirected = first(Result::redirected);
        redirected != checks.end() && first(Result::wrong) == checks.end())
      return members_[static_cast<std::size_t>(redirected - checks.begin())]->reject(exchange, *redirected);

    std::vector<std::string_view> details;
    std::vector<std::string_view> challenges;
    const auto add_once = [](std::vector<std::string_view>& list, std::string_view text) {
      if (!text.empty() && std::ranges::find(list, text) == list.end()) list.push_back(text);
    };
    for (const Check& check : checks) {
      add_once(details, check.detail);
      add_once(challenges, check.challenge);
    }
    if (challenges.empty()) challenges.emplace_back(R"(Bearer realm="tidegate")");
    exchange.refuse(Reason::unauthorized, fmt::to_string(fmt::join(details, "; ")));
    for (const std::string_view challenge : challenges)
      exchange.response.headers.add("WWW-Authenticate", challenge);
    return Verdict::replied;
  }

  /// The log does not say which member it was.
  Verdict replay(http::Exchange& exchange, Simulation& simulation) const {
    for (const AuthFilter* member : members_) {
      if (member->replay_relayed(exchange, simulation)) return Verdict::replied;
    }
    if (exchange.info.caller.consumer.empty())
      return replay_without_consumer(exchange, simulation, is_optional_);
    look_up_logged_caller(exchange, *consumers_);
    exchange.info.caller.is_unknown = !exchange.info.caller.is_listed;
    return simulation.as_logged(exchange, {Reason::forbidden});
  }

  std::vector<Entry> entries_;
  bool is_optional_ = false;
  std::vector<AuthFilter*> members_;
  std::shared_ptr<const auth::Consumers> consumers_;
};

template std::shared_ptr<Filter> make<AnyOf>();

}  // namespace tidegate::filters
