#include <fmt/ranges.h>

#include "tidegate/base/hash.hpp"
#include "tidegate/filters/context.hpp"
#include "tidegate/filters/make.hpp"
#include "tidegate/script/runner.hpp"

namespace tidegate::filters {

using script::Progress;

namespace {

// Where their JSON is to tell configs apart, an edit to a module shows in it.

struct ScriptFile : config::FileFormat {
  void read(const config::Node& node, config::Reader& reader, config::File& file) const {
    if (contains(node.text, "function on_"))
      throw config::Invalid("takes a file's name; the script itself goes under \"code\"");
    FileFormat::read(node, reader, file);
  }
  void dump(config::Dump& json, const config::File& file) const {
    FileFormat::dump(json, {file.path, file.content + modules_digest, file.missing});
  }

  const std::string& modules_digest;
};

struct ScriptCode : config::Text {
  void read(const config::Node& node, config::Reader& reader, std::string& code) const {
    // Its value would be run as code, and could not be hidden.
    for (std::size_t at = 0; (at = node.text.find("${", at)) != std::string::npos; ++at) {
      if (at == 0 || node.text[at - 1] != '$')
        throw config::Invalid(
            "takes no ${...}: pass the value in \"config\", or write $${ for a literal one");
    }
    Text::read(node, reader, code);
  }
  void dump(config::Dump& json, const std::string& code) const {
    json.value(json.hides_secrets() ? code : code + modules_digest);
  }

  const std::string& modules_digest;
};

}  // namespace

class Lua final : public Filter {
 public:
  void describe(config::Fields& fields) override {
    using namespace config;
    static constexpr std::array<std::string_view, 2> on_error_names = {"deny", "allow"};
    script::RunOptions& options = runner_.options;
    fields.add("file", file_, Optional{ScriptFile{{}, modules_digest_}},
               "The script, which defines on_request, on_response or both.");
    fields.add("code", code_, ScriptCode{{}, modules_digest_}, "The script itself, in place of a file.");
    fields.add("config", config_, script::ConfigValue::Format{}, "What the script reads as config.");
    fields.add("cpu", options.cpu, Span{1ms, 10s}, "The CPU time that it may take for one request.");
    fields.add("max_body", options.max_body, Size{0, 1024 * 1024 * 1024},
               "The largest body that it reads, once decoded: of the request, the reply or a call.");
    fields.add("on_error", options.on_error, Choice{on_error_names},
               "Whether a failure ends the request with a 500, or lets it go on without the script.");
    if (fields.checking()) fields.exactly_one_of({"file", "code"});
    if (fields.checking() && !(file_ && file_->missing)) compile(fields);
  }

  void prepare(Context& context) override {
    const std::shared_ptr<script::Environment> environment = context.script_environment();
    environment->names_upstreams |= !runner_.script || runner_.script->names_upstreams;
    if (!runner_.script) return;

    if (!file_)
      runner_.name = fmt::format("code{}{}{}{}", context.entry_name.empty() ? "" : " ", context.entry_name,
                                 context.route.empty() ? "" : " of ", context.route);
    runner_.environment = environment;
    runner_.stats = environment->stats[runner_.name] =
        context.state.keep<script::Stats>("script " + runner_.name);
    // Routes that use one script then share its modules, and a reload that leaves it alone does not run them
    // again.
    runner_.script = context.state.keep<script::Script>("compiled script " + fingerprint(), *runner_.script);

    if (!environment->checked.insert(runner_.script.get()).second) return;
    warn_of_unknown_upstreams(context);
    if (has_assumed_config_) return;
    for (const std::string& warning : runner_.check()) context.reader.warn(context.place, warning);
  }

  Verdict on_request(http::Exchange& exchange) const override {
    return verdict_for(runner_.begin_request(exchange));
  }

  Task<Verdict> on_request_async(http::Exchange& exchange) const override {
    const Progress progress = co_await runner_.finish_request(exchange);
    co_return verdict_for(progress);
  }

  Task<> handle(http::Exchange& exchange, Next next) const override {
    co_await next();
    if (!exchange.stopped()) co_await runner_.handle_response(exchange);
  }

  Verdict simulate(http::Exchange& exchange, Simulation& simulation) const override {
    if (simulation.logged) return replay(exchange, simulation);
    if (!runner_.script) {
      simulation.detail = "is not run, since its file is missing";
      return Verdict::pass;
    }
    std::vector<std::string> notes;
    const Progress progress = runner_.simulate_request(exchange, notes);
    if (progress == Progress::replied && !exchange.failure)
      notes.push_back(fmt::format("answers {}", exchange.response.status));
    if (progress == Progress::wants_response) notes.emplace_back("has on_response");
    simulation.detail = summary(notes);
    return progress == Progress::replied ? Verdict::replied : Verdict::pass;
  }

  void simulate_response(http::Exchange& exchange, Simulation& simulation) const override {
    std::vector<std::string> notes;
    runner_.simulate_response(exchange, notes);
    if (!notes.empty()) simulation.detail = summary(notes);
  }

  bool runs_script() const override { return true; }
  bool sets_own_deadline() const override { return true; }
  // A script that stands in for an auth filter cannot be told from one that does not.
  bool authenticates() const override { return false; }

  CacheImpact cache_impact() const override {
    return {.controls_access = runner_.script && runner_.script->sets_consumer,
            .edits_request = true,
            .edits_response = true};
  }

  Identity provided_identity() const override {
    return !runner_.script || runner_.script->sets_consumer ? Identity::consumer : Identity::none;
  }

  CallerOrigins origins() const override { return {.consumers = true, .trusted_names = true, .plans = true}; }

 private:
  static Verdict verdict_for(Progress progress) {
    switch (progress) {
      case Progress::passed:
        return Verdict::pass;
      case Progress::waiting:
        return Verdict::wait;
      case Progress::wants_response:
        return Verdict::wrap;
      default:
        return Verdict::replied;
    }
  }

  std::string summary(const std::vector<std::string>& notes) const {
    return fmt::format("runs {}{}{}", runner_.name, notes.empty() ? "" : ", ", fmt::join(notes, ", "));
  }

  /// The log has neither the headers nor the body that a script goes by.
  static Verdict replay(http::Exchange& exchange, Simulation& simulation) {
    simulation.undecided = true;
    if (!simulation.logged.value().was_intercepted)
      return simulation.as_logged(exchange, {http::Reason::script_error});
    exchange.reply(200);
    return Verdict::replied;
  }

  script::Script::Source source(const config::Fields& fields) const {
    const config::Reader& reader = fields.reader();
    const config::Position at = fields.place(file_ ? "file" : "code").at;
    const std::filesystem::path path =
        file_ ? reader.resolve(file_->path, at)
              : reader.resolve(
                    std::filesystem::path(reader.documents()[at.document].name).filename().native(), at);
    const std::filesystem::path name =
        path.lexically_normal().lexically_proximate(reader.documents().front().folder);
    // A block of several lines starts below its "|".
    return {name, file_ ? file_->content : code_, path.parent_path(), name.parent_path(),
            file_ ? 1 : at.line + (contains(code_, "\n") ? 1 : 0)};
  }

  void compile(const config::Fields& fields) {
    const std::string_view key = file_ ? "file" : "code";
    const script::Script::Source text = source(fields);
    runner_.name = text.name;
    has_assumed_config_ = !fields.assumed_expressions().empty();
    try {
      runner_.script = std::make_shared<script::Script>(text, config_, fields.reader());
    } catch (const config::Invalid& invalid) {
      return fields.error(key, invalid.what());
    }
    for (const auto& [name, where] : runner_.script->missing_modules)
      fields.warn(key,
                  fmt::format("{}: there is no module \"{}\" beside the script", where, printable(name)));
    for (const auto& [name, bytecode] : runner_.script->modules)
      modules_digest_ += fmt::format("{:016x}", hash64(bytecode));
  }

  std::string fingerprint() const {
    std::string text = runner_.script->bytecode + modules_digest_;
    for (const std::string& secret : runner_.script->secrets) text += secret;
    config::Dump json(text, nullptr);
    script::ConfigValue::Format::dump(json, config_);
    const Hash128 hash = hash128(text);
    return fmt::format("{:016x}{:016x}", hash.high, hash.low);
  }

  void warn_of_unknown_upstreams(const Context& context) const {
    const auto& upstreams = runner_.environment->upstreams;
    for (const auto& [name, where] : runner_.script->upstreams) {
      if (upstreams.contains(name)) continue;
      std::vector<std::string_view> known;
      for (const auto& upstream : upstreams) known.push_back(upstream.first);
      context.reader.warn(context.place, fmt::format("{}: no upstream is named \"{}\"{}", where,
                                                     printable(name), config::suggest(name, known)));
    }
  }

  std::optional<config::File> file_;
  std::string code_;
  std::string modules_digest_;
  script::ConfigValue config_;
  /// Its stand-ins for missing secrets could fail a top level that is sound.
  bool has_assumed_config_ = false;
  /// It has no script where that is missing, in a config that is never served.
  script::Runner runner_;
};

template std::shared_ptr<Filter> make<Lua>();

}  // namespace tidegate::filters
