#include "tidegate/base/file.hpp"

#include <cerrno>
#include <cstdlib>

#include <fcntl.h>

#include "tidegate/base/descriptor.hpp"

namespace tidegate {

int replace_file(const std::filesystem::path& path, std::string_view text) {
  // Gateways may share the folder.
  std::string draft = path.string() + ".XXXXXX";
  const Descriptor file(::mkostemp(draft.data(), O_CLOEXEC));
  if (!file) return errno;
  for (ssize_t count = 0; !text.empty() && (count = ::write(file.get(), text.data(), text.size())) > 0;)
    text.remove_prefix(static_cast<std::size_t>(count));
  if (text.empty() && ::fsync(file.get()) == 0 && ::rename(draft.c_str(), path.c_str()) == 0) return 0;
  const int error = errno;
  ::unlink(draft.c_str());
  return error;
}

}  // namespace tidegate
