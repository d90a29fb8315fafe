#include "encoder.hpp"

#include <algorithm>
#include <bit>
#include <vector>

#include <brotli/encode.h>
#include <libdeflate.h>
#include <zlib.h>
#include <zstd.h>

#include "tidegate/compression/compress.hpp"
#include "tidegate/net/worker.hpp"

namespace tidegate::compression {

namespace {

// docs/compression.md has the measurements behind these.
constexpr int gzip_level = 1;
constexpr int brotli_quality = 2;
constexpr int zstd_level = 1;
// A larger window gains little on API replies, and each open stream holds one.
constexpr int window_bits = 18;

constexpr std::size_t least_room = 2048;

class ZlibEncoder final : public Encoder {
 public:
  ZlibEncoder() {
    constexpr int gzip_wrapper = 16;
    if (deflateInit2(&stream_, gzip_level, Z_DEFLATED, MAX_WBITS + gzip_wrapper, 8, Z_DEFAULT_STRATEGY) !=
        Z_OK)
      throw std::bad_alloc();
  }
  ZlibEncoder(const ZlibEncoder&) = delete;
  ZlibEncoder& operator=(const ZlibEncoder&) = delete;
  ~ZlibEncoder() override { deflateEnd(&stream_); }

  bool encode(std::string_view input, Flush flush, Buffer& output) override {
    stream_.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(input.data()));
    stream_.avail_in = static_cast<uInt>(input.size());
    do {
      const std::span<char> room = output.prepare(least_room);
      stream_.next_out = reinterpret_cast<Bytef*>(room.data());
      stream_.avail_out = static_cast<uInt>(room.size());
      const int result =
          deflate(&stream_, std::array{Z_NO_FLUSH, Z_SYNC_FLUSH, Z_FINISH}[static_cast<std::size_t>(flush)]);
      output.commit(room.size() - stream_.avail_out);
      if (result == Z_STREAM_ERROR) return false;
    } while (stream_.avail_out == 0);
    return true;
  }

  void begin(std::optional<std::uint64_t> /*length*/) override {
    deflateReset(&stream_);
    // Three candidates in place of the level's four, and longer matches: 1% smaller in the same time.
    deflateTune(&stream_, 4, 6, 32, 3);
  }

 private:
  z_stream stream_{};
};

/// libdeflate takes half of zlib's time, and cannot stream. So it gets a body that is whole within one
/// slice, and zlib any other.
class GzipEncoder final : public Encoder {
 public:
  GzipEncoder() {
    if (!whole_) throw std::bad_alloc();
  }

  bool encode(std::string_view input, Flush flush, Buffer& output) override {
    if (is_streaming_) return stream_.encode(input, flush, output);
    if (flush == Flush::sync || gathered_.size() + input.size() > slice_size) {
      is_streaming_ = true;
      stream_.begin(std::nullopt);
      return stream_.encode(gathered_, Flush::none, output) && stream_.encode(input, flush, output);
    }
    gathered_ += input;
    if (flush == Flush::none) return true;
    const std::span<char> room =
        output.prepare(libdeflate_gzip_compress_bound(whole_.get(), gathered_.size()));
    const std::size_t size =
        libdeflate_gzip_compress(whole_.get(), gathered_.data(), gathered_.size(), room.data(), room.size());
    output.commit(size);
    return size > 0;
  }

  void begin(std::optional<std::uint64_t> length) override {
    gathered_.clear();
    is_streaming_ = length > slice_size;
    if (is_streaming_) stream_.begin(length);
  }

 private:
  std::unique_ptr<libdeflate_compressor, decltype(&libdeflate_free_compressor)> whole_{
      libdeflate_alloc_compressor(gzip_level), libdeflate_free_compressor};
  ZlibEncoder stream_;
  std::string gathered_;
  bool is_streaming_ = false;
};

class ZstdEncoder final : public Encoder {
 public:
  ZstdEncoder() {
    if (!context_) throw std::bad_alloc();
    ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_compressionLevel, zstd_level);
    ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_windowLog, window_bits);
  }

  bool encode(std::string_view input, Flush flush, Buffer& output) override {
    ZSTD_inBuffer from{input.data(), input.size(), 0};
    const auto directive =
        std::array{ZSTD_e_continue, ZSTD_e_flush, ZSTD_e_end}[static_cast<std::size_t>(flush)];
    for (;;) {
      const std::span<char> room = output.prepare(least_room);
      ZSTD_outBuffer to{room.data(), room.size(), 0};
      const std::size_t unwritten = ZSTD_compressStream2(context_.get(), &to, &from, directive);
      output.commit(to.pos);
      if (ZSTD_isError(unwritten) != 0) return false;
      if (from.pos == from.size && (flush == Flush::none || unwritten == 0)) return true;
    }
  }

 private:
  void begin(std::optional<std::uint64_t> length) override {
    ZSTD_CCtx_reset(context_.get(), ZSTD_reset_session_only);
    ZSTD_CCtx_setPledgedSrcSize(context_.get(), length.value_or(ZSTD_CONTENTSIZE_UNKNOWN));
  }

  std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context_{ZSTD_createCCtx(), ZSTD_freeCCtx};
};

/// Brotli cannot reset a state, so it is the state's memory that is used again.
class BrotliEncoder final : public Encoder {
 public:
  bool encode(std::string_view input, Flush flush, Buffer& output) override {
    const auto* next = reinterpret_cast<const std::uint8_t*>(input.data());
    std::size_t left = input.size();
    const auto operation = std::array{BROTLI_OPERATION_PROCESS, BROTLI_OPERATION_FLUSH,
                                      BROTLI_OPERATION_FINISH}[static_cast<std::size_t>(flush)];
    for (;;) {
      std::size_t size = 0;
      if (BrotliEncoderCompressStream(state_.get(), operation, &left, &next, &size, nullptr, nullptr) == 0)
        return false;
      const std::uint8_t* bytes = BrotliEncoderTakeOutput(state_.get(), &size);
      output.append({reinterpret_cast<const char*>(bytes), size});
      if (left == 0 && size == 0) return true;
    }
  }

 private:
  struct Block {
    std::unique_ptr<char[]> bytes;
    std::size_t size;
    bool is_free = false;
  };

  void begin(std::optional<std::uint64_t> length) override {
    state_.reset();
    state_.reset(BrotliEncoderCreateInstance(allocate, release, &blocks_));
    BrotliEncoderSetParameter(state_.get(), BROTLI_PARAM_QUALITY, brotli_quality);
    BrotliEncoderSetParameter(state_.get(), BROTLI_PARAM_LGWIN, window_bits);
    BrotliEncoderSetParameter(
        state_.get(), BROTLI_PARAM_SIZE_HINT,
        static_cast<std::uint32_t>(std::min<std::uint64_t>(length.value_or(0), 1 << 30)));
  }

  static void* allocate(void* opaque, std::size_t wanted) {
    auto& blocks = *static_cast<std::vector<Block>*>(opaque);
    // With few sizes, few blocks lie idle.
    const std::size_t size = std::bit_ceil(wanted);
    const auto found =
        std::ranges::find_if(blocks, [&](const Block& each) { return each.is_free && each.size == size; });
    Block& block = found != blocks.end()
                       ? *found
                       : blocks.emplace_back(Block{std::make_unique_for_overwrite<char[]>(size), size});
    block.is_free = false;
    return block.bytes.get();
  }

  static void release(void* opaque, void* bytes) {
    for (Block& block : *static_cast<std::vector<Block>*>(opaque))
      block.is_free |= block.bytes.get() == bytes;
  }

  std::vector<Block> blocks_;
  std::unique_ptr<BrotliEncoderState, decltype(&BrotliEncoderDestroyInstance)> state_{
      nullptr, BrotliEncoderDestroyInstance};
};

std::unique_ptr<Encoder> make_encoder(Encoding encoding) {
  if (encoding == Encoding::zstd) return std::make_unique<ZstdEncoder>();
  if (encoding == Encoding::br) return std::make_unique<BrotliEncoder>();
  return std::make_unique<GzipEncoder>();
}

struct Pool {
  static constexpr std::size_t max_idle = 8;

  static std::vector<std::unique_ptr<Encoder>>& of(Encoding encoding) {
    return net::Worker::local<Pool>().idle[static_cast<std::size_t>(encoding)];
  }

  std::array<std::vector<std::unique_ptr<Encoder>>, encoding_names.size()> idle;
};

constinit thread_local std::size_t borrowed_count = 0;

}  // namespace

Encoder::Borrowed Encoder::borrow(Encoding encoding, std::optional<std::uint64_t> length) {
  auto& idle = Pool::of(encoding);
  if (idle.empty()) idle.push_back(make_encoder(encoding));
  idle.back()->begin(length);
  Borrowed encoder(idle.back().release(), {encoding});
  idle.pop_back();
  ++borrowed_count;
  return encoder;
}

void release_spare() {
  net::Worker::local<Pool>().idle = {};
}

std::size_t Encoder::borrowed() {
  return borrowed_count;
}

void Encoder::ReturnToPool::operator()(Encoder* encoder) const {
  std::unique_ptr<Encoder> owned(encoder);
  --borrowed_count;
  if (auto& idle = Pool::of(encoding); idle.size() < Pool::max_idle) idle.push_back(std::move(owned));
}

}  // namespace tidegate::compression
