#include "tidegate/base/arena.hpp"

#include <algorithm>

namespace tidegate {

std::string_view Arena::join(std::initializer_list<std::string_view> parts) {
  std::size_t size = 0;
  for (const std::string_view part : parts) size += part.size();
  char* const start = allocate(size);
  char* out = start;
  for (const std::string_view part : parts) out = std::copy(part.begin(), part.end(), out);
  return {start, size};
}

void Arena::grow(std::size_t size) {
  const bool fits_first = !first_ && size <= block_size;
  left_ = fits_first ? block_size : size + block_size;
  if (!fits_first) further_size_ = (further_.empty() ? 0 : further_size_) + left_;
  std::unique_ptr<char[]>& block = fits_first ? first_ : further_.emplace_back();
  block = std::make_unique_for_overwrite<char[]>(left_);
  next_ = block.get();
}

}  // namespace tidegate
