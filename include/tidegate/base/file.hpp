#pragma once

#include <filesystem>
#include <string_view>

namespace tidegate {

/// Writes a file that only its owner can read. A crash or a full disk leaves the old file or the new one.
/// Returns errno, or 0.
int replace_file(const std::filesystem::path& path, std::string_view text);

}  // namespace tidegate
