#include "content_reader.hpp"

#include "tidegate/cache/fill.hpp"
#include "tidegate/net/stream.hpp"

namespace tidegate::cache {

using http::Piece;

namespace {

class WholeReader final : public ContentReader {
 public:
  WholeReader(const std::shared_ptr<Content>& content, Store& store, ByteRange range)
      : ContentReader(content, store, range.size), rest_(content->whole().substr(range.first, range.size)) {}

  Piece peek(net::Job& /*reader*/) override {
    // What a socket refuses of a piece is copied.
    // A connection splices only after a first piece, which leaves with the head.
    const std::size_t max_piece =
        content_->is_worth_splicing() && whole_content() != nullptr ? 4096 : 128 * 1024;
    return {rest_.substr(0, max_piece), rest_.size() > max_piece ? Piece::State::more : Piece::State::last};
  }

  void consume(std::size_t count) override {
    rest_.remove_prefix(count);
    left_ = rest_.size();
  }

  std::size_t splice_into(net::Stream& sink) override {
    const std::size_t count = content_->is_worth_splicing() && !rest_.empty() ? sink.splice_from(rest_) : 0;
    consume(count);
    return count;
  }

 private:
  std::string_view rest_;
};

class FillReader final : public ContentReader {
 public:
  FillReader(const std::shared_ptr<Content>& content, Store& store, std::shared_ptr<Fill> fill,
             Fill::CursorRef cursor, const Options& options)
      : ContentReader(content, store, options.range ? options.range->size : content->length()),
        fill_(std::move(fill)),
        cursor_(cursor),
        gets_trailers_(options.gets_trailers) {}
  FillReader(const FillReader&) = delete;
  FillReader& operator=(const FillReader&) = delete;
  ~FillReader() override { fill_->close(cursor_); }

  Piece peek(net::Job& reader) override {
    reader_.set(reader);
    const Piece piece = fill_->peek(cursor_);
    // The last byte waits for the end, since the reply is stored by then and the client may ask again at
    // once.
    if (!left_ || piece.failed() || piece.bytes.size() < *left_) return piece;
    const bool ends_content = cursor_->offset + *left_ == content_->length();
    return ends_content && !piece.is_last() ? Piece{piece.bytes.substr(0, *left_ - 1)}
                                            : Piece{piece.bytes.substr(0, *left_), Piece::State::last};
  }

  void consume(std::size_t count) override {
    if (left_) *left_ -= count;
    fill_->advance(cursor_, count);
  }

  const http::Headers* trailers() override { return gets_trailers_ ? fill_->trailers() : nullptr; }
  http::Failure failure() const override { return fill_->failure(cursor_); }

 private:
  std::shared_ptr<Fill> fill_;
  Fill::CursorRef cursor_;
  bool gets_trailers_;
  net::Waiter reader_;
  net::Callback on_growth_{[this] { reader_.wake(); }};
  net::Event::Subscription subscription_{fill_->grown, on_growth_};
};

}  // namespace

http::BodyPtr ContentReader::open(const std::shared_ptr<Content>& content, Store& store,
                                  const Options& options) {
  if (const std::shared_ptr<Fill> fill = content->is_whole() ? nullptr : content->fill()) {
    const std::optional<Fill::CursorRef> cursor =
        fill->open({options.range ? options.range->first : 0, options.can_be_left});
    return cursor ? http::make_body<FillReader>(content, store, fill, *cursor, options) : nullptr;
  }
  if (!content->is_whole()) return nullptr;
  return http::make_body<WholeReader>(content, store,
                                      options.range.value_or(ByteRange{0, content->whole().size()}));
}

}  // namespace tidegate::cache
