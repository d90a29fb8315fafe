#include "tidegate/discovery/service_tracker.hpp"

namespace tidegate::discovery {

void ServiceTracker::follow(const Catalog& catalog) {
  catalog_ = catalog;
  source_ = sources_.open(catalog, *this);
  saved_ = sources_.saved(catalog.kind, catalog.target_of("*").text());
  refresh();
}

void ServiceTracker::update() {
  if (refresh() || !has_answer_) on_change_();
}

bool ServiceTracker::refresh() {
  std::optional<ServiceNames> names = source_->read();
  if (!names) {
    if (has_answer_ || !saved_->services || !has_waited_enough(source_->status())) return false;
    names_ = saved_->services;
    has_answer_ = is_restored_ = true;
    sources_.note_restored();
    return true;
  }
  const bool changed = !std::exchange(has_answer_, true) || *names != *names_;
  is_restored_ = false;
  if (changed) names_ = std::make_shared<ServiceNames>(std::move(*names));
  if (std::exchange(saved_->services, names_) != names_) sources_.save_soon();
  return changed;
}

SourceReport ServiceTracker::report() const {
  return {source_->status(), catalog_.kind, catalog_.target_of("*").text(), is_restored_};
}

}  // namespace tidegate::discovery
