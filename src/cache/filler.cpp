#include "filler.hpp"

#include <list>

#include "tidegate/cache/fill.hpp"
#include "tidegate/net/timer.hpp"
#include "tidegate/net/worker.hpp"

namespace tidegate::cache {

using http::Piece;
using http::Reason;

namespace {

/// How long a body is read on for the store alone.
constexpr Duration max_unread_time = 60s;
/// How long, in all, slow readers of an overflowing body may hold up a fast one.
constexpr Duration patience = 1s;

class Filler final : public net::Job {
 public:
  explicit Filler(FillPlan plan) : plan_(std::move(plan)), fill_(plan_.content->fill()) {}
  ~Filler() override { fail({Reason::internal_error, "the gateway stopped"}); }

  void run() override {
    if (!step()) all().erase(place);
  }

  static std::list<Filler>& all() { return net::Worker::local<std::list<Filler>>(); }

  std::list<Filler>::iterator place;

 private:
  /// Returns whether there is more to do.
  bool step() {
    constexpr std::size_t turn = 1024 * 1024;
    if (fill_->has_readers()) {
      last_read_ = net::now();
    } else if (fill_->is_overflowing() || net::now() - last_read_ >= max_unread_time) {
      return fail({Reason::client_closed});
    }
    Piece piece;
    std::size_t moved = 0;
    bool is_full = false;
    while (moved < turn && !is_full) {
      piece = plan_.source->peek(*this);
      if (piece.failed()) return fail(plan_.source->failure());
      if (piece.waiting()) break;
      const std::size_t count = piece.bytes.empty() ? 0 : fill_->append(piece.bytes, *plan_.store);
      plan_.source->consume(count);
      if (fill_->is_overflowing()) settle(fill_->is_at_max_size() ? Obstacle::too_large : Obstacle::no_room);
      if (piece.is_last() && count == piece.bytes.size()) return finish();
      moved += count;
      is_full = count == 0;
    }
    if (moved > 0) fill_->grown.notify();
    if (moved > 0 || is_full) last_moved_ = net::now();
    if (moved >= turn) wake_next_turn();
    timer_.set(std::min(last_moved_ + plan_.idle_limit, last_read_ + max_unread_time));
    count_held_up(is_full && fill_->has_starved_reader());
    return net::now() < last_moved_ + plan_.idle_limit ||
           fail({Reason::upstream_timeout,
                 "the upstream sent nothing for " + format_duration(plan_.idle_limit)});
  }

  void count_held_up(bool is_held_up) {
    if (held_up_since_) held_up_ += net::now() - *held_up_since_;
    held_up_since_ = is_held_up ? std::optional(net::now()) : std::nullopt;
    if (!is_held_up) return;
    timer_.set_after(patience - held_up_);
    if (held_up_ < patience) return;
    held_up_ = {};
    fill_->leave_slow_readers();
  }

  bool finish() {
    const http::Headers* trailers = plan_.source->trailers();
    if (trailers != nullptr && !trailers->empty()) settle(Obstacle::trailers);
    settle(Obstacle::none);
    fill_->finish(trailers);
    return false;
  }

  void settle(Obstacle obstacle) {
    if (std::exchange(is_settled_, true)) return;
    plan_.content->settle(obstacle == Obstacle::none ? fill_->join(*plan_.store) : std::nullopt);
    if (obstacle == Obstacle::none && !plan_.content->is_whole()) obstacle = Obstacle::no_room;
    if (plan_.on_settled) std::exchange(plan_.on_settled, nullptr)(obstacle);
  }

  bool fail(const http::Failure& cause) {
    if (cause.reason == Reason::upstream_timeout) plan_.source->end_with(cause);
    plan_.on_settled = nullptr;
    if (!std::exchange(is_settled_, true)) plan_.content->settle(std::nullopt);
    fill_->fail(cause);
    return false;
  }

  FillPlan plan_;
  std::shared_ptr<Fill> fill_;
  net::Event::Subscription drained_{fill_->drained, *this};
  net::Timer timer_{*this};
  Time last_moved_ = net::now();
  Time last_read_ = net::now();
  std::optional<Time> held_up_since_;
  Duration held_up_{};
  bool is_settled_ = false;
};

}  // namespace

void start_filling(FillPlan plan) {
  std::list<Filler>& all = Filler::all();
  const auto filler = all.emplace(all.end(), std::move(plan));
  filler->place = filler;
  filler->run();
}

}  // namespace tidegate::cache
