#include <future>

#include "cluster_watch.hpp"
#include "tidegate/kubernetes/controller.hpp"
#include "tidegate/kubernetes/translate.hpp"
#include "tidegate/net/worker.hpp"

namespace tidegate::kubernetes {

namespace {

/// Lives on a worker.
class FirstView {
 public:
  explicit FirstView(const gateway::Options& options) {
    discovery::Options registries = options.discovery;
    // It is the serving gateway's.
    registries.state_file.clear();
    sources_.configure(registries);
    watch_.emplace(
        sources_, options.kubernetes.value(), [](const Object* /*before*/, const Object* /*after*/) {},
        check_);
  }

  std::promise<Objects> result;

 private:
  void check() {
    const ClusterWatch& watch = watch_.value();
    if ((!watch.is_whole() && watch.error().empty()) || std::exchange(is_over_, true)) return;
    watch.is_whole() ? result.set_value(watch.objects())
                     : result.set_exception(std::make_exception_ptr(std::runtime_error(watch.error())));
  }

  net::Resolver resolver_;
  discovery::Sources sources_{resolver_, {}};
  net::Callback check_{[this] { check(); }};
  std::optional<ClusterWatch> watch_;
  bool is_over_ = false;
};

}  // namespace

std::shared_ptr<const gateway::Snapshot> join_once(const std::shared_ptr<const gateway::Snapshot>& of_files) {
  net::Worker worker("kubernetes");
  std::unique_ptr<FirstView> view;
  std::future<Objects> objects;
  worker.call([&] {
    view = std::make_unique<FirstView>(of_files->options);
    objects = view->result.get_future();
  });
  objects.wait();
  worker.call([&] { view.reset(); });
  return translate(of_files, objects.get()).config;
}

}  // namespace tidegate::kubernetes
