#include "state_file.hpp"

#include <fmt/format.h>

#include "tidegate/base/file.hpp"
#include "tidegate/base/json_reader.hpp"
#include "tidegate/base/json_writer.hpp"
#include "tidegate/base/log.hpp"

namespace tidegate::discovery {

namespace json = boost::json;

namespace {

constexpr int format_version = 1;
constexpr Duration save_interval = 1s;
// The services of a catalog are asked for only once that has answered, or been restored.
constexpr Duration max_restore_delay = 1min;
constexpr std::array<std::string_view, 3> condition_names = {"up", "draining", "down"};

void write_instance(JsonWriter& out, const Instance& instance) {
  out.member("address", instance.address.text());
  if (instance.ip && instance.address.is_name()) out.member("ip", instance.ip->text());
  out.member("weight", instance.weight);
  if (!instance.zone.empty()) out.member("zone", instance.zone);
  if (instance.tier > 0) out.member("tier", instance.tier);
  if (instance.condition != Instance::Condition::up)
    out.member("condition", condition_names[static_cast<std::size_t>(instance.condition)]);
}

/// Throws config::Invalid.
Instance read_instance(const json::value& saved) {
  Instance instance;
  instance.address = EndpointAddress::parse(text_at(saved, {"address"}));
  if (instance.address.path.size() > net::SocketAddress::max_path)
    throw config::Invalid("a socket's path is too long");
  instance.ip = net::Ip::from(text_at(saved, {"ip"}));
  instance.weight =
      std::clamp<std::int64_t>(integer_at(saved, {"weight"}).value_or(1), 0, Instance::max_weight);
  instance.zone = text_at(saved, {"zone"});
  instance.tier = static_cast<std::uint16_t>(integer_at(saved, {"tier"}).value_or(0));
  instance.condition = static_cast<Instance::Condition>(
      config::Choice{condition_names}.index_of(unless_empty(text_at(saved, {"condition"})).value_or("up")));
  return instance;
}

std::string text_of(const std::map<std::string, SavedAnswer>& entries) {
  return json_object([&](JsonWriter& out) {
    out.member("version", format_version);
    out.key("sources").array([&] {
      for (const auto& entry : entries) {
        out.object([&] {
          const SavedAnswer& saved = entry.second;
          out.member("source", entry.first);
          if (saved.services) return out.key("services").values(*saved.services);
          out.key("endpoints").array([&] {
            for (const Instance& instance : *saved.endpoints)
              out.object([&] { write_instance(out, instance); });
          });
        });
      }
    });
  });
}

/// Throws config::Invalid.
std::map<std::string, SavedAnswer> entries_in(std::string_view text) {
  const json::value root = parse_json(without_bom(text));
  if (integer_at(root, {"version"}) != format_version)
    throw config::Invalid("it is damaged, or of an unknown version");
  std::map<std::string, SavedAnswer> entries;
  for (const json::value& source : items_at(root, {"sources"})) {
    SavedAnswer& saved = entries[std::string(text_at(source, {"source"}))];
    if (value_at(source, {"services"}).is_array()) {
      ServiceNames names;
      for (const json::value& name : items_at(source, {"services"})) names.emplace(text_at(name, {}));
      saved.services = std::make_shared<ServiceNames>(std::move(names));
      continue;
    }
    Instances instances;
    for (const json::value& each : items_at(source, {"endpoints"})) instances.push_back(read_instance(each));
    saved.endpoints = std::make_shared<Instances>(std::move(instances));
  }
  return entries;
}

/// Returns why it could not, or empty text.
std::string save(const std::filesystem::path& path, std::string_view text) {
  if (text.size() > config::max_file_size)
    return fmt::format("it would be larger than {} MiB", config::max_file_size >> 20);
  const int error = replace_file(path, text);
  return error != 0 ? errno_text(error) : "";
}

}  // namespace

/// For any thread.
struct StateFile::Writer {
  void write(const std::filesystem::path& path, const Entries& entries, std::uint64_t version) {
    const std::lock_guard lock(mutex);
    if (version < saved) return;
    const std::string fault = save(path, text_of(entries) + "\n");
    if (!fault.empty() && !is_failing) log::warn("discovery: cannot write {}: {}", path.string(), fault);
    is_failing = !fault.empty();
    if (!is_failing) saved = version;
  }

  std::mutex mutex;
  /// The version that the file has.
  std::atomic<std::uint64_t> saved = 0;
  bool is_failing = false;
};

void StateFile::set_path(const std::filesystem::path& path) {
  const auto before = std::exchange(path_, path);
  if (before != path) save_soon();
  if (before) return;
  writer_ = std::make_shared<Writer>();
  if (std::error_code error; !is_regular_file(path, error)) return;
  try {
    loaded_ = entries_in(config::read_file(path));
    loaded_until_ = Clock::now() + max_restore_delay;
  } catch (const config::Invalid& invalid) {
    log::warn("discovery: the state file {} is not used: {}", path.string(), invalid.what());
  }
}

std::shared_ptr<SavedAnswer> StateFile::entry(const std::string& key) {
  if (Clock::now() > loaded_until_) loaded_.clear();
  const auto loaded = loaded_.extract(key);
  return entries_.share(key, loaded ? loaded.mapped() : SavedAnswer{});
}

void StateFile::save_soon() {
  ++version_;
  if (path_ && !path_->empty() && !timer_.is_set()) timer_.set_after(save_interval);
}

std::function<void()> StateFile::prepare_write() {
  if (Clock::now() > loaded_until_) loaded_.clear();
  Entries entries = loaded_;
  entries_.for_each([&](const std::string& key, const SavedAnswer& saved) {
    if (saved.endpoints || saved.services) entries[key] = saved;
  });
  return [writer = writer_, path = path_.value(), entries = std::move(entries), version = version_] {
    writer->write(path, entries, version);
  };
}

bool StateFile::has_unsaved() const {
  return path_ && !path_->empty() && writer_->saved < version_;
}

void StateFile::run() {
  // It looks again, so that a write which failed, or found the thread busy, is made up for.
  timer_.set(has_unsaved() ? net::now() + save_interval : never);
  if (has_unsaved()) thread_.submit(prepare_write());
}

void StateFile::flush() {
  if (has_unsaved()) prepare_write()();
}

}  // namespace tidegate::discovery
