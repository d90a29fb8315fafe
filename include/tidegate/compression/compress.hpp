#pragma once

#include <memory>
#include <optional>

#include "tidegate/compression/encoding.hpp"
#include "tidegate/http/body.hpp"

namespace tidegate::compression {

/// The most of a body that is compressed before the worker's other requests have a turn.
inline constexpr std::size_t slice_size = 128 * 1024;

/// Whether this worker may begin another body that takes more than one turn. Each holds a compressor.
bool can_stream();

/// The source, compressed as it is read, and flushed whenever it pauses.
http::BodyPtr compress(http::BodyPtr source, std::optional<std::uint64_t> length, Encoding encoding,
                       std::shared_ptr<Stats> stats);

/// About what a compressor holds while its body lasts.
inline constexpr std::size_t compressor_size = 512 * 1024;

/// Frees the compressors that this worker keeps for reuse.
void release_spare();

}  // namespace tidegate::compression
