#pragma once

#include <cstddef>

namespace tidegate::cache {

// Memory in whole pages, which go back to the system at once. For any thread.

std::size_t in_whole_pages(std::size_t size);
/// It is aligned to its size rounded up to a power of two, or to 64 KiB. Throws std::bad_alloc.
char* allocate_pages(std::size_t size);
/// A socket that still refers to the pages keeps their content, since the address gets new ones.
void free_pages(char* pages, std::size_t size);

}  // namespace tidegate::cache
