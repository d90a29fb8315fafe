#pragma once

#include <list>
#include <memory>
#include <string>

#include "tidegate/http/exchange.hpp"

namespace tidegate::admin {

/// Holds large pages while their clients read them. Past its bound, the least recently read are cut off.
class PageStore {
 public:
  static constexpr std::size_t max_bytes = 64 * 1024 * 1024;

  struct Page {
    std::string text;
    Time last_read;
    bool dropped = false;
  };

  /// The page lasts for as long as someone holds it.
  std::shared_ptr<Page> add(std::string text);

  /// Answers with the page, which its readers share.
  static void reply(http::Exchange& exchange, std::shared_ptr<Page> page, std::string_view content_type);

 private:
  std::list<std::weak_ptr<Page>> pages_;
};

}  // namespace tidegate::admin
