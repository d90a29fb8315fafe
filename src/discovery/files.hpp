#pragma once

#include "shared_by_name.hpp"
#include "tidegate/discovery/query.hpp"
#include "tidegate/discovery/target.hpp"
#include "tidegate/net/file_watch.hpp"

namespace tidegate::discovery {

/// The endpoints that a file lists. Throws std::runtime_error.
Answer read_list(const std::filesystem::path& path);

/// The sources that are files, which share one watch.
class Files : public std::enable_shared_from_this<Files> {
 public:
  explicit Files(QueryContext& context) : context_(context) {}

  std::unique_ptr<EndpointSource> endpoints(const Target& target, net::Job& observer);

 private:
  class File;
  class FileSource;

  /// Watches the files that are in use, and then reads the new ones.
  void follow_all();
  void read_again(const std::filesystem::path& path);

  QueryContext& context_;
  /// By path.
  SharedByName<File> files_;
  net::FileWatch watch_{
      net::FileWatch::OnFileChange([this](const std::filesystem::path& path) { read_again(path); })};
  net::Callback follow_all_{[this] { follow_all(); }};
};

}  // namespace tidegate::discovery
