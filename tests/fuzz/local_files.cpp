#include "../../src/discovery/files.hpp"
#include "../../src/discovery/kubeconfig.hpp"
#include "../../src/discovery/state_file.hpp"
#include "fuzz/common.hpp"
#include "fuzz/targets.hpp"
#include "support/files.hpp"
#include "tidegate/net/cgroups.hpp"
#include "tidegate/server/memory_meter.hpp"

namespace tidegate::test {

namespace {

namespace fs = std::filesystem;

/// A file, and two roots in which it stands for the kernel's. The list of cgroups has a root of its own,
/// since a meter opens what that list names.
struct Tree {
  Tree() {
    dir.write("meter/proc/self/cgroup", "0::/\n");
    for (const char* name : {"groups/proc/self/cgroup", "meter/proc/self/statm",
                             "meter/sys/fs/cgroup/memory.max", "meter/sys/fs/cgroup/memory.stat"}) {
      fs::create_directories((dir / name).parent_path());
      fs::create_symlink(file, dir / name);
    }
  }

  TempDir dir;
  fs::path file = dir / "input";
};

}  // namespace

void fuzz_local_file(std::string_view input) {
  static const Tree tree;
  // A file system may write a file out to disk when it is cut short and filled again.
  fs::remove(tree.file);
  write_file(tree.file, input);

  unless_refused<std::runtime_error>([&] {
    const discovery::Answer answer = discovery::read_list(tree.file);
    require(!answer.instances.empty() || answer.skipped == 0,
            "a damaged list does not pass for an empty one");
  });
  worker().call([&] { discovery::StateFile().set_path(tree.file); });
  unless_refused<config::Invalid>([&] {
    // In this mode it opens none of the files that a kubeconfig names.
    config::Reader reader(config::Document{}, config::Secrets::all_missing);
    const auto access = discovery::read_kubeconfig({"kubeconfig", std::string(input)}, "", reader, {});
    require(access.url.has_value(), "a kubeconfig never stands for the pod's own server");
  });

  net::cgroup_folders(tree.dir / "groups");
  const server::MemoryMeter meter(tree.dir / "meter");
  meter.cgroup_socket_bytes();
  meter.system_limit();
}

}  // namespace tidegate::test
