#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "tidegate/base/buffer.hpp"
#include "tidegate/compression/encoding.hpp"

namespace tidegate::compression {

/// One library's compressor. Each worker keeps a few, since making one costs more than a small body does.
class Encoder {
 public:
  enum class Flush { none, sync, finish };

  struct ReturnToPool {
    void operator()(Encoder* encoder) const;
    Encoding encoding;
  };
  using Borrowed = std::unique_ptr<Encoder, ReturnToPool>;

  /// For one body, of that length if it is known.
  static Borrowed borrow(Encoding encoding, std::optional<std::uint64_t> length);
  /// How many this worker has lent.
  static std::size_t borrowed();

  virtual ~Encoder() = default;
  /// Takes all of the input. Returns false if the library fails, as for lack of memory.
  virtual bool encode(std::string_view input, Flush flush, Buffer& output) = 0;

  /// Readies it for a body.
  virtual void begin(std::optional<std::uint64_t> length) = 0;
};

}  // namespace tidegate::compression
