#pragma once

#include <memory>
#include <optional>

#include "tidegate/cache/content.hpp"
#include "tidegate/cache/validation.hpp"
#include "tidegate/http/body.hpp"

namespace tidegate::cache {

/// One reader of a stored body. It copies none of it.
class ContentReader : public http::Body {
 public:
  struct Options {
    std::optional<ByteRange> range = std::nullopt;
    /// Whether it may be failed with client_timeout, where it holds up others.
    bool can_be_left = false;
    bool gets_trailers = false;
  };

  /// Null if the body has failed, or has outgrown its room.
  static http::BodyPtr open(const std::shared_ptr<Content>& content, Store& store, const Options& options);

  void release() override { delete this; }
  bool guarantees_length(std::optional<std::uint64_t> length) const override { return length == left_; }

  /// Null unless it is yet to give all of its content.
  Content* whole_content() const { return left_ && left_ == content_->length() ? content_.get() : nullptr; }
  Store& store() const { return store_; }

 protected:
  ContentReader(std::shared_ptr<Content> content, Store& store, std::optional<std::uint64_t> length)
      : content_(std::move(content)), left_(length), store_(store) {}

  std::shared_ptr<Content> content_;
  std::optional<std::uint64_t> left_;

 private:
  Store& store_;
};

}  // namespace tidegate::cache
