#pragma once

#include <list>
#include <memory>

#include "detached_call.hpp"
#include "entry_maker.hpp"
#include "reply.hpp"
#include "tidegate/cache/store.hpp"

namespace tidegate::cache {

/// A call for a reply that may be stored, up to its head. It goes on if its client leaves, since others may
/// be waiting for it.
class OriginFetch final : public net::Job {
 public:
  struct Plan {
    std::shared_ptr<const RouteCache> cache;
    std::shared_ptr<Store::Claim> claim;
    /// What the store has for the request, or null.
    EntryPtr stored;
    /// Whether the call keeps the client's method, conditions and range.
    bool is_as_sent = false;
    /// Whether `stored` answers in place of an error.
    bool has_stale_reply = false;
    /// Why there is a call, for Cache-Status.
    std::string_view cause = {};
    /// Whether the last reply outgrew `max_object` a short while ago.
    bool expects_too_large = false;
  };

  /// The request that waits for a call, for as long as it does.
  class Client {
   public:
    enum class State {
      waiting,
      answered,
      /// The upstream's 304 was about another reply than the stored one, which has been dropped.
      must_ask_again,
    };

    Client(const Query& query, Plan plan);
    Client(const Client&) = delete;
    Client& operator=(const Client&) = delete;
    ~Client();

    State state() const { return state_; }

   private:
    friend OriginFetch;

    const Query& query_;
    OriginFetch* fetch_ = nullptr;
    State state_ = State::waiting;
  };

  /// Whether this worker may have another call that no client waits for.
  static bool has_room_for_unattended();
  static void start_unattended(const Query& query, Plan plan);

  OriginFetch(const Query& query, Plan plan);
  ~OriginFetch() override;

 private:
  struct Running;

  static OriginFetch& start(const Query& query, Plan plan, Client* client);

  void run() override;
  void lose_client();
  void take_answer();
  /// For a 304 to the cache's own question.
  void take_confirmation();
  void take_reply();

  /// Gives the client the call's own response, which the store has no part in.
  void pass_through(std::string_view detail);
  void give_head(const http::Response& head) const;
  void report_miss(int upstream_status, std::string_view parameters) const;

  Plan plan_;
  std::unique_ptr<DetachedCall> call_;
  EntryMaker maker_;
  Client* client_ = nullptr;
  bool has_validators_ = false;

  /// Whether it began with no client.
  bool is_in_background_ = false;
  std::list<OriginFetch>::iterator place_;
};

}  // namespace tidegate::cache
