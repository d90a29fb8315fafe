#include "connection.hpp"

#include <hiredis/hiredis.h>

#include "tidegate/net/openssl.hpp"

namespace tidegate::redis {

namespace {

// A late connection is kept for this long, so that a handshake that outlasts the timeout can still end.
constexpr Duration patience = 2s;
constexpr std::size_t max_reply_size = 4 * 1024 * 1024;

std::string encode(const std::vector<std::string>& command) {
  std::vector<const char*> words;
  std::vector<std::size_t> sizes;
  for (const std::string& word : command) {
    words.push_back(word.data());
    sizes.push_back(word.size());
  }
  char* text = nullptr;
  const auto size = redisFormatCommandArgv(&text, static_cast<int>(words.size()), words.data(), sizes.data());
  if (size < 0) throw std::bad_alloc();
  return {net::Owned<char, redisFreeCommand>(text).get(), static_cast<std::size_t>(size)};
}

/// After a failover behind one address, only a new connection leads to the new master.
bool is_from_replica(const Reply& reply) {
  // Before Redis 7, a script's error has the code in its middle.
  return reply.failed && (contains(reply.text, "READONLY") || contains(reply.text, "MASTERDOWN"));
}

Reply convert(const redisReply& from) {
  Reply reply{from.type == REDIS_REPLY_ERROR, from.integer};
  if (from.str != nullptr) reply.text.assign(from.str, from.len);
  for (std::size_t i = 0; i < from.elements; ++i) reply.items.push_back(convert(*from.element[i]));
  return reply;
}

}  // namespace

class Connection::Parser {
 public:
  void feed(std::string_view bytes) {
    redisReaderFeed(reader_.get(), bytes.data(), bytes.size());
    fed_ += bytes.size();
  }

  std::optional<Reply> next() {
    void* parsed = nullptr;
    if (redisReaderGetReply(reader_.get(), &parsed) != REDIS_OK || parsed == nullptr) return std::nullopt;
    fed_ = 0;
    return convert(*net::Owned<redisReply, freeReplyObject>(static_cast<redisReply*>(parsed)));
  }

  bool broken() const { return reader_->err != 0 || fed_ > max_reply_size; }

 private:
  net::Owned<redisReader, redisReaderFree> reader_{redisReaderCreate()};
  std::size_t fed_ = 0;
};

Connection::Connection(std::shared_ptr<Node> node) : node_(std::move(node)) {}

Connection::~Connection() = default;

void Connection::send(const std::vector<std::string>& command, OnReply done) {
  if (pending_.size() >= max_pending) return done(Reply::failure("too many commands are waiting"));
  if (stream_ && idle() && !taking_replies_ && epoch_ != node_->epoch) stream_.reset();
  unsent_ += encode(command);
  pending_.push_back({Clock::now() + timeout, std::move(done)});
  wake();
}

void Connection::run() {
  if (!stream_ && idle()) return;
  if (!stream_) connect();
  // Replies are read first, so that a pause of this thread is not taken for Redis's.
  taking_replies_ = true;
  const std::string ending = exchange();
  taking_replies_ = false;
  if (!ending.empty()) return close(ending);
  time_out();
}

void Connection::connect() {
  const Url& url = node_->url;
  stream_ = std::make_unique<net::Stream>(net::SocketAddress(node_->ip, url.place.port),
                                          static_cast<net::Job&>(*this), net::ReservedFds::may_use);
  epoch_ = node_->epoch;
  if (node_->tls) stream_->start_tls(node_->tls->connect(""));
  parser_ = std::make_unique<Parser>();
  login_.clear();
  if (!url.password.empty()) login_.push_back({"AUTH", url.password});
  if (!url.username.empty()) login_.back().insert(login_.back().begin() + 1, url.username);
  if (url.database != 0) login_.push_back({"SELECT", std::to_string(url.database)});
  login_replies_due_ = login_.size();
}

std::string Connection::exchange() {
  const net::Stream::OpenState opening = stream_->open();
  if (opening == net::Stream::OpenState::pending) return {};
  if (opening != net::Stream::OpenState::open) return "cannot connect: " + stream_->error();
  for (const auto& command : std::exchange(login_, {})) stream_->write(encode(command));
  if (std::string ending = take_replies(); !ending.empty()) return ending;
  if (login_replies_due_ == 0) {
    stream_->write(unsent_);
    unsent_.clear();
  }
  stream_->flush();
  return stream_->write_failed() ? "the connection failed: " + stream_->error() : "";
}

std::string Connection::take_replies() {
  net::Stream::Read result{};
  while ((result = stream_->read()) == net::Stream::Read::some) {
    parser_->feed(stream_->in.view());
    stream_->in.clear();
    while (const std::optional<Reply> reply = parser_->next()) {
      if (reply->failed && (login_replies_due_ > 0 || idle())) return reply->text;
      if (login_replies_due_ > 0) {
        --login_replies_due_;
        continue;
      }
      if (idle()) return "it sent a reply that nothing asked for";
      const OnReply done = std::move(pending_.front().done);
      pending_.pop_front();
      if (overdue_ > 0) --overdue_;
      if (done) done(*reply);
      if (is_from_replica(*reply)) {
        ++node_->epoch;
        return reply->text;
      }
    }
    if (parser_->broken()) return "it does not speak Redis's protocol";
  }
  if (result == net::Stream::Read::failed) return "the connection failed: " + stream_->error();
  return result == net::Stream::Read::ended ? "it closed the connection" : "";
}

void Connection::time_out() {
  while (overdue_ < pending_.size() && pending_[overdue_].deadline <= net::now()) {
    if (const OnReply done = std::exchange(pending_[overdue_++].done, {}))
      done(Reply::failure("no reply within " + format_duration(timeout)));
  }
  if (idle()) return timer_.clear();
  const Time give_up = pending_.front().deadline + patience;
  if (give_up <= net::now()) return close("no reply within " + format_duration(timeout));
  timer_.set(overdue_ < pending_.size() ? std::min(give_up, pending_[overdue_].deadline) : give_up);
}

void Connection::close(const std::string& cause) {
  stream_.reset();
  unsent_.clear();
  timer_.clear();
  overdue_ = 0;
  for (const Pending& command : std::exchange(pending_, {})) {
    if (command.done) command.done(Reply::failure(cause));
  }
}

}  // namespace tidegate::redis
