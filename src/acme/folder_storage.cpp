#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "storage.hpp"
#include "tidegate/base/file.hpp"
#include "tidegate/base/hash.hpp"
#include "tidegate/config/source.hpp"
#include "tidegate/net/waits.hpp"

namespace tidegate::acme {

namespace {

namespace fs = std::filesystem;

/// Returns errno, or 0.
int make_private_folder(const fs::path& folder) {
  if (::mkdir(folder.c_str(), 0700) == 0 || errno == EEXIST) return 0;
  if (errno != ENOENT || !folder.has_relative_path()) return errno;
  const int error = make_private_folder(folder.parent_path());
  return error != 0 || ::mkdir(folder.c_str(), 0700) == 0 || errno == EEXIST ? error : errno;
}

std::string read_record(const fs::path& file) {
  struct stat status {};
  const bool exists = ::stat(file.c_str(), &status) == 0;
  if (!exists && errno == ENOENT) return {};
  // Opening a pipe would hang.
  if (exists && !S_ISREG(status.st_mode)) throw std::runtime_error(file.string() + " is not a file");
  return config::read_file(file);
}

void write_record(const fs::path& file, std::string_view text) {
  int error = make_private_folder(file.parent_path());
  if (error == 0) error = replace_file(file, text);
  if (error != 0)
    throw std::runtime_error(fmt::format("cannot write {}: {}", file.string(), errno_text(error)));
}

/// Null if another process holds it. A disk that takes no lock file is no reason to go without a certificate.
std::shared_ptr<Descriptor> lock_file(const fs::path& path) {
  make_private_folder(path.parent_path());
  auto file = std::make_shared<Descriptor>(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  const bool is_taken = *file && ::flock(file->get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
  return is_taken ? nullptr : file;
}

class FolderStorage final : public Storage {
 public:
  explicit FolderStorage(fs::path folder) : folder_(std::move(folder)) {}

  Task<std::string> read(std::string record) override {
    return off_worker([file = file_of(record)] { return read_record(file); });
  }

  Task<> write(std::string record, std::string text) override {
    const auto work = [file = file_of(record), text] {
      write_record(file, text);
      return true;
    };
    co_await off_worker(work);
  }

  std::string place_of(std::string_view record) const override { return file_of(record); }

 private:
  Task<bool> acquire(std::string name, std::shared_ptr<Lock> lock) override {
    const auto work = [path = file_of(name + ".lock")] { return lock_file(path); };
    const std::shared_ptr<Descriptor> file = co_await off_worker(work);
    if (file) lock->file = std::move(*file);
    co_return file != nullptr;
  }

  fs::path file_of(std::string_view record) const {
    // A DNS name can be too long for a file's, with a draft's suffix.
    constexpr std::size_t longest = 200;
    return folder_ / (record.size() <= longest
                          ? std::string(record)
                          : fmt::format("{:016x}{}", hash64(record), record.substr(record.size() - longest)));
  }

  template <class Work>
  Task<std::invoke_result_t<Work>> off_worker(Work work) {
    try {
      co_return co_await net::result_on(threads_, std::move(work));
    } catch (const std::runtime_error& error) {
      throw StorageError(error.what());
    }
  }

  const fs::path folder_;
  net::BlockingPool threads_{"acme", 2, 2 * max_names};
};

}  // namespace

std::unique_ptr<Storage> make_folder_storage(const fs::path& folder, const std::string& authority) {
  return std::make_unique<FolderStorage>(folder / authority);
}

}  // namespace tidegate::acme
