#include <filesystem>
#include <fstream>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "commands.hpp"
#include "tidegate/base/text.hpp"
#include "tidegate/config/reader.hpp"

namespace tidegate::cli {

namespace {

void write_config(const std::string& config, const std::string& output) {
  if (output.empty() || output == "-") return fmt::print("{}", config);
  if (!(std::ofstream(output) << config << std::flush))
    throw std::runtime_error(fmt::format("cannot write {}: {}", output, errno_text(errno)));
}

void print_report(const importers::Result& result) {
  std::size_t left_out = 0;
  for (const importers::Remark& remark : result.remarks) {
    fmt::print(stderr, "{}\n", printable(remark.line_of_report()));
    left_out += remark.level == importers::Remark::Level::left_out ? 1 : 0;
  }
  if (!result.variables.empty())
    fmt::print(stderr, "{}\n",
               printable(fmt::format("variables to set: {}", fmt::join(result.variables, " "))));
  fmt::print(stderr, "{} route{}, {} closed; {} setting{} left out\n", result.routes,
             result.routes == 1 ? "" : "s", result.closed_routes, left_out, left_out == 1 ? "" : "s");
}

}  // namespace

int import_files(const std::vector<std::string>& files, importers::Request request,
                 const std::string& output) {
  try {
    for (const std::string& file : files) {
      std::error_code ignored;
      if (std::filesystem::equivalent(file, output, ignored))
        throw std::invalid_argument("-o would write over " + file);
      request.files.push_back({file, config::read_file(file)});
    }
    const importers::Result result = importers::import_config(request);
    write_config(result.config, output);
    print_report(result);
    return result.is_whole() ? exit_ok : exit_incomplete;
  } catch (const std::invalid_argument& error) {
    fmt::print(stderr, "{}\n", printable(error.what()));
    return exit_bad_usage;
  } catch (const std::runtime_error& error) {
    fmt::print(stderr, "{}\n", printable(error.what()));
    return exit_failed;
  }
}

}  // namespace tidegate::cli
