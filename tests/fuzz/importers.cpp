#include "fuzz/common.hpp"
#include "fuzz/targets.hpp"
#include "tidegate/importers/import.hpp"
#include "tidegate/review/test_runner.hpp"

namespace tidegate::test {

namespace {

using importers::Source;

void import_file(const char* name, std::string_view text, std::optional<Source> source) {
  importers::Result result;
  try {
    result = importers::import_config({{{name, std::string(text)}}, source});
  } catch (const std::runtime_error&) {
    return;
  }
  const auto snapshot = load_text(result.config).snapshot;
  require(snapshot != nullptr, "an imported config loads");
  worker().call([&] {
    for (const gateway::ConfigTest& test : snapshot->options.tests)
      require(review::run_test(*snapshot, test).failures.empty(), "an imported config passes its own tests");
  });
}

}  // namespace

void fuzz_import_kong(std::string_view input) {
  import_file("in.yaml", input, Source::kong);
}

void fuzz_import_openapi(std::string_view input) {
  import_file("in.yaml", input, Source::openapi);
}

/// Also for Zuul, whose files are Spring's too.
void fuzz_import_spring(std::string_view input) {
  for (const char* name : {"application.yaml", "application.properties"}) import_file(name, input, {});
}

}  // namespace tidegate::test
