#include "files.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "tidegate/net/task_handle.hpp"
#include "tidegate/net/waits.hpp"

namespace tidegate::discovery {

namespace {

// After a failure that no change of the file will end, such as a shortage of descriptors.
constexpr Duration retry_interval = 1s;
constexpr Duration max_writing_time = 5s;

bool has_expression(const config::Node& node) {
  return contains(node.text, "${") || std::ranges::any_of(node.entries, [](const auto& entry) {
           return contains(entry.value->text, "${");
         });
}

}  // namespace

Answer read_list(const std::filesystem::path& path) {
  // Reading a pipe would take a thread for good.
  if (std::error_code error; exists(path, error) && !is_regular_file(path, error))
    throw std::runtime_error("it is not a regular file");
  config::Reader reader(path);
  const std::shared_ptr<const config::Node> root = reader.parse();
  const auto first_error = [&] {
    const config::Finding finding = reader.findings().front();
    return root ? fmt::format("line {}: {}", finding.line, finding.message) : finding.text();
  };
  if (reader.error_count() > 0) throw std::runtime_error(first_error());
  if (root->kind != config::Node::Kind::list)
    throw std::runtime_error(R"(it must be a list, as in ["10.0.0.1:80"])");

  Answer answer;
  for (const auto& item : root->items) {
    const std::size_t errors_before = reader.error_count();
    Instance instance;
    reader.within("", item->at, [&] {
      // Whoever writes the file need not be trusted with the gateway's secrets.
      if (has_expression(*item))
        throw config::Invalid("${...} is for the config, and not for a discovered file");
      config::Object<EndpointOptions>{"address"}.read(*item, reader, instance);
    });
    if (reader.error_count() == errors_before) {
      answer.instances.push_back(std::move(instance));
    } else {
      answer.skip(answer.skipped == 0 ? first_error() : "");
    }
  }
  if (answer.instances.empty() && answer.skipped > 0) throw std::runtime_error(answer.warning);
  return answer;
}

class Files::File final : net::Job {
 public:
  File(std::shared_ptr<Files> files, const std::string& path)
      : query(files->context_, "the file " + path, ""), files_(std::move(files)), path_(path) {
    files_->follow_all_.wake();
  }

  ~File() override { files_->follow_all_.wake(); }

  /// A reading that is under way is dropped.
  void run() override {
    is_new = false;
    // Its last answer held until now.
    if (query.status().state == SourceStatus::State::ok) query.succeed();
    retry_.clear();
    if (!waits_for_writer()) task_.start(read());
  }

  Query query;
  std::optional<Answer> last;
  bool is_new = true;

 private:
  bool waits_for_writer() {
    const bool is_open = files_->watch_.is_being_written(path_);
    open_since_ = is_open ? std::min(open_since_, net::now()) : never;
    if (is_open) retry_.set_after(retry_interval);
    if (is_open && net::now() - open_since_ > max_writing_time) query.fail("its writer has not closed it");
    return is_open;
  }

  Task<> read() {
    const auto read_it = [path = path_] { return read_list(path); };
    std::optional<Answer> answer;
    std::string fault;
    try {
      answer = co_await net::result_on(files_->context_.readers, read_it);
    } catch (const std::exception& error) {
      fault = cause_of(error);
    }
    if (waits_for_writer()) co_return;
    if (!answer) {
      retry_.set_after(retry_interval);
      co_return query.fail(fault);
    }
    last = std::move(answer);
    query.succeed();
    query.changed.notify();
  }

  std::shared_ptr<Files> files_;
  std::filesystem::path path_;
  Time open_since_ = never;
  net::Timer retry_{*this};
  net::TaskHandle task_;
};

class Files::FileSource final : public EndpointSource {
 public:
  FileSource(std::shared_ptr<File> file, net::Job& observer)
      : file_(std::move(file)), changes_(file_->query.changed, observer) {}

  // A file that has not changed still says what it did.
  SourceStatus status() const override {
    const SourceStatus& status = file_->query.status();
    return status.state == SourceStatus::State::ok ? SourceStatus{status.state} : status;
  }

  std::optional<Answer> read() const override { return file_->last; }

 private:
  std::shared_ptr<File> file_;
  net::Event::Subscription changes_;
};

void Files::follow_all() {
  config::Inputs inputs;
  files_.for_each([&](const std::string& path, const File& /*file*/) { inputs.files.insert(path); });
  watch_.follow(inputs, wall_clock());
  files_.for_each([](const std::string& /*path*/, File& file) {
    if (file.is_new) file.run();
  });
}

void Files::read_again(const std::filesystem::path& path) {
  if (const std::shared_ptr<File> file = files_.find(path.string())) file->run();
}

std::unique_ptr<EndpointSource> Files::endpoints(const Target& target, net::Job& observer) {
  return std::make_unique<FileSource>(files_.share(target.name, shared_from_this(), target.name), observer);
}

}  // namespace tidegate::discovery
