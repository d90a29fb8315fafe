#include <algorithm>

#include <fmt/format.h>

#include "tidegate/review/test_runner.hpp"

namespace tidegate::review {

namespace {

std::string xml_escaped(std::string_view text) {
  std::string out;
  for (std::string_view rest = text; !rest.empty();) {
    const std::size_t length = utf8_sequence_length(rest);
    const char c = rest.front();
    if (length == 0 || rest.starts_with("\ufffe") || rest.starts_with("\uffff") ||
        (is_control(c) && c != '\n')) {
      out += '?';
    } else {
      out +=
          contains("&<>\"\n", {&c, 1}) ? fmt::format("&#{};", int{c}) : std::string(rest.substr(0, length));
    }
    rest.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return out;
}

}  // namespace

std::string junit_report(const std::vector<TestResult>& results) {
  std::string cases;
  std::size_t failed = 0;
  for (const TestResult& result : results) {
    cases += fmt::format(R"(    <testcase name="{0}" classname="{1}" file="{1}" line="{2}">)",
                         xml_escaped(result.name), xml_escaped(result.file), result.at.line);
    if (!result.failures.empty()) {
      ++failed;
      cases += fmt::format(R"(<failure message="{}">{}</failure>)", xml_escaped(result.failures.front()),
                           xml_escaped(fmt::format("{}:{}\n{}", result.file, result.at.line,
                                                   fmt::join(result.failures, "\n"))));
    }
    cases += "</testcase>\n";
  }
  return fmt::format(R"(<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="{0}" failures="{1}">
  <testsuite name="tidegate" tests="{0}" failures="{1}" errors="0">
{2}  </testsuite>
</testsuites>
)",
                     results.size(), failed, cases);
}

}  // namespace tidegate::review
