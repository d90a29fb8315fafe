#include "tidegate/config/source.hpp"

#include <array>

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include "tidegate/base/descriptor.hpp"
#include "tidegate/config/reader.hpp"

namespace tidegate::config {

std::vector<Document> FileSource::documents(Reader& reader) const {
  std::vector<std::filesystem::path> files{glob_.folder / glob_.pattern};
  if (Glob::has_wildcard(glob_.pattern)) {
    reader.depend_on(glob_);
    files = glob_.expand().files;
  }
  std::vector<Document> found;
  for (const std::filesystem::path& file : files) {
    reader.depend_on(file);
    found.push_back(file_document(file));
  }
  return found;
}

Document file_document(const std::filesystem::path& file) {
  struct stat status {};
  const bool exists = ::stat(file.c_str(), &status) == 0;
  return {file.string(), file.parent_path(),
          exists ? fmt::format("{} {}", status.st_dev, status.st_ino) : file.string(),
          [file] { return read_file(file); }};
}

std::string read_file(const std::filesystem::path& path) {
  const auto unreadable = [&] {
    return Invalid(fmt::format("cannot read {}: {}", path.string(), errno_text(errno)));
  };
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) throw unreadable();
  std::string text;
  std::array<char, 16384> block{};
  while (const ssize_t count = ::read(file.get(), block.data(), block.size())) {
    if (count < 0) throw unreadable();
    text.append(block.data(), static_cast<std::size_t>(count));
    if (text.size() > max_file_size)
      throw Invalid(fmt::format("{} is larger than {} MiB", path.string(), max_file_size >> 20));
  }
  return text;
}

}  // namespace tidegate::config
