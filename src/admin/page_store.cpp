#include "page_store.hpp"

#include "tidegate/base/buffer.hpp"

namespace tidegate::admin {

namespace {

class PageBody final : public http::Body {
 public:
  explicit PageBody(std::shared_ptr<PageStore::Page> page) : page_(std::move(page)) {}

  http::Piece peek(net::Job& /*reader*/) override {
    using State = http::Piece::State;
    if (page_->dropped) return {{}, State::failed};
    const std::string_view rest = std::string_view(page_->text).substr(position_);
    return {rest.substr(0, Buffer::large_block),
            rest.size() > Buffer::large_block ? State::more : State::last};
  }

  void consume(std::size_t count) override {
    position_ += count;
    page_->last_read = net::now();
  }

  http::Failure failure() const override { return {http::Reason::client_timeout, "the page was not read"}; }
  void release() override { delete this; }

 private:
  std::shared_ptr<PageStore::Page> page_;
  std::size_t position_ = 0;
};

}  // namespace

std::shared_ptr<PageStore::Page> PageStore::add(std::string text) {
  std::erase_if(pages_, [](const auto& page) { return page.expired() || page.lock()->dropped; });
  pages_.sort([](const auto& a, const auto& b) { return a.lock()->last_read > b.lock()->last_read; });
  std::size_t bytes = text.capacity();
  for (const auto& held : pages_) {
    Page& page = *held.lock();
    page.dropped = (bytes += page.text.capacity()) > max_bytes;
    if (page.dropped) std::string().swap(page.text);
  }
  auto page = std::make_shared<Page>(Page{std::move(text), net::now()});
  pages_.push_back(page);
  return page;
}

void PageStore::reply(http::Exchange& exchange, std::shared_ptr<Page> page, std::string_view content_type) {
  if (page->dropped) return exchange.refuse(http::Reason::overloaded);
  exchange.reply(200, {}, content_type);
  exchange.response.length = page->text.size();
  if (exchange.request.method != "HEAD") exchange.response.body = http::make_body<PageBody>(std::move(page));
}

}  // namespace tidegate::admin
