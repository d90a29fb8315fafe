#include "tidegate/compression/decode.hpp"

#include <array>
#include <memory>
#include <span>
#include <vector>

#include <brotli/decode.h>
#include <zlib.h>
#include <zstd.h>

#include "tidegate/base/text.hpp"

namespace tidegate::compression {

namespace {

/// What one call of a decoder did.
struct Step {
  std::size_t written;
  enum class State { more, ended, failed } state;
};

class ZlibDecoder {
 public:
  explicit ZlibDecoder(int window_bits) {
    if (inflateInit2(&stream_, window_bits) != Z_OK) throw std::bad_alloc();
  }
  ZlibDecoder(const ZlibDecoder&) = delete;
  ZlibDecoder& operator=(const ZlibDecoder&) = delete;
  ~ZlibDecoder() { inflateEnd(&stream_); }

  Step step(std::string_view& input, std::span<char> output) {
    stream_.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(input.data()));
    stream_.avail_in = static_cast<uInt>(input.size());
    stream_.next_out = reinterpret_cast<Bytef*>(output.data());
    stream_.avail_out = static_cast<uInt>(output.size());
    const int result = inflate(&stream_, Z_NO_FLUSH);
    input.remove_prefix(input.size() - stream_.avail_in);
    const std::size_t written = output.size() - stream_.avail_out;
    if (result != Z_STREAM_END) return {written, result == Z_OK ? Step::State::more : Step::State::failed};
    // Another member may follow.
    inflateReset(&stream_);
    return {written, Step::State::ended};
  }

 private:
  z_stream stream_{};
};

class BrotliDecoder {
 public:
  Step step(std::string_view& input, std::span<char> output) {
    if (!state_) throw std::bad_alloc();
    const auto* next_in = reinterpret_cast<const std::uint8_t*>(input.data());
    auto* next_out = reinterpret_cast<std::uint8_t*>(output.data());
    std::size_t input_left = input.size();
    std::size_t output_left = output.size();
    const BrotliDecoderResult result =
        BrotliDecoderDecompressStream(state_.get(), &input_left, &next_in, &output_left, &next_out, nullptr);
    input.remove_prefix(input.size() - input_left);
    return {output.size() - output_left, result == BROTLI_DECODER_RESULT_SUCCESS ? Step::State::ended
                                         : result == BROTLI_DECODER_RESULT_ERROR ? Step::State::failed
                                                                                 : Step::State::more};
  }

 private:
  std::unique_ptr<BrotliDecoderState, decltype(&BrotliDecoderDestroyInstance)> state_{
      BrotliDecoderCreateInstance(nullptr, nullptr, nullptr), BrotliDecoderDestroyInstance};
};

class ZstdDecoder {
 public:
  ZstdDecoder() {
    if (!context_) throw std::bad_alloc();
    // RFC 9659 allows a window of 8 MiB.
    ZSTD_DCtx_setParameter(context_.get(), ZSTD_d_windowLogMax, 23);
  }

  Step step(std::string_view& input, std::span<char> output) {
    ZSTD_inBuffer from{input.data(), input.size(), 0};
    ZSTD_outBuffer to{output.data(), output.size(), 0};
    const std::size_t result = ZSTD_decompressStream(context_.get(), &to, &from);
    input.remove_prefix(from.pos);
    return {to.pos, result == 0                 ? Step::State::ended
                    : ZSTD_isError(result) != 0 ? Step::State::failed
                                                : Step::State::more};
  }

 private:
  std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context_{ZSTD_createDCtx(), ZSTD_freeDCtx};
};

template <class Decoder>
DecodeResult decode_with(Decoder decoder, std::string& body, std::size_t max_size) {
  std::string decoded;
  std::array<char, 16 * 1024> block{};
  for (std::string_view input = body;;) {
    const std::size_t input_before = input.size();
    const Step step = decoder.step(input, block);
    if (step.written > max_size - decoded.size()) return DecodeResult::too_large;
    decoded.append(block.data(), step.written);
    if (step.state == Step::State::ended && input.empty()) break;
    if (step.state == Step::State::failed || (step.written == 0 && input.size() == input_before))
      return DecodeResult::malformed;
  }
  body = std::move(decoded);
  return DecodeResult::done;
}

DecodeResult undo(std::string_view coding, std::string& body, std::size_t max_size) {
  constexpr int gzip_wrapper = 16;
  if (iequals(coding, "gzip") || iequals(coding, "x-gzip"))
    return decode_with(ZlibDecoder(MAX_WBITS + gzip_wrapper), body, max_size);
  if (iequals(coding, "deflate")) return decode_with(ZlibDecoder(MAX_WBITS), body, max_size);
  if (iequals(coding, "br")) return decode_with(BrotliDecoder(), body, max_size);
  if (iequals(coding, "zstd")) return decode_with(ZstdDecoder(), body, max_size);
  return DecodeResult::unknown_coding;
}

}  // namespace

DecodeResult decode(std::string_view content_encoding, std::string& body, std::size_t max_size) {
  // Each may cost as much as the first.
  constexpr std::size_t max_codings = 2;
  std::vector<std::string_view> codings;
  while (!content_encoding.empty()) {
    const std::string_view coding = trim(take_until(content_encoding, ','));
    if (!coding.empty() && !iequals(coding, "identity")) codings.push_back(coding);
  }
  if (codings.size() > max_codings) return DecodeResult::unknown_coding;

  DecodeResult result = DecodeResult::done;
  for (; result == DecodeResult::done && !codings.empty() && !body.empty(); codings.pop_back())
    result = undo(codings.back(), body, max_size);
  return result;
}

}  // namespace tidegate::compression
