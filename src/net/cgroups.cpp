#include "tidegate/net/cgroups.hpp"

#include <fstream>

#include "tidegate/base/text.hpp"

namespace tidegate::net {

namespace fs = std::filesystem;

std::vector<fs::path> cgroup_folders(const fs::path& root) {
  std::vector<fs::path> folders;
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    std::string_view rest = line;
    take_until(rest, ':');
    const fs::path hierarchy = root / "sys/fs/cgroup" / take_until(rest, ':');
    for (fs::path group = fs::path(rest).relative_path();; group = group.parent_path()) {
      folders.push_back(hierarchy / group);
      if (group.empty()) break;
    }
  }
  return folders;
}

}  // namespace tidegate::net
