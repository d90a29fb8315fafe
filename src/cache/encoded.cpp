#include "tidegate/cache/encoded.hpp"

#include "content_reader.hpp"
#include "filler.hpp"
#include "tidegate/compression/compress.hpp"

namespace tidegate::cache {

bool use_encoded(http::Response& response, compression::Encoding encoding,
                 const std::function<http::BodyPtr(http::BodyPtr)>& compress) {
  const auto* reader = dynamic_cast<const ContentReader*>(response.body.get());
  Content* plain = reader != nullptr ? reader->whole_content() : nullptr;
  if (plain == nullptr) return false;
  Store& store = reader->store();
  std::shared_ptr<Content> encoded = plain->whole_encoded(encoding);
  const std::shared_ptr<Content> own =
      !encoded && compression::can_stream() ? Content::make(store, std::nullopt, UINT64_MAX) : nullptr;
  if (!encoded) encoded = plain->share_encoded(encoding, own);
  const bool is_new = encoded == own;
  http::BodyPtr body = encoded ? ContentReader::open(encoded, store, {}) : nullptr;
  if (!body) return false;
  // The plain body's own filler times the upstream.
  if (is_new) start_filling({store.shared_from_this(), encoded, compress(std::move(response.body)), 24h});
  response.length = encoded->length();
  response.body = is_new && response.length ? ContentReader::open(encoded, store, {}) : std::move(body);
  return true;
}

}  // namespace tidegate::cache
