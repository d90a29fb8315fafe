#include <array>
#include <cstdlib>
#include <set>
#include <string>
#include <vector>

#include <gmock/gmock.h>

#include "support/files.hpp"
#include "tidegate/config/fields.hpp"

namespace tidegate::config {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

struct Server {
  void describe(Fields& fields) {
    fields.require("name", name, Name{"server"}, "");
    fields.add("weight", weight, Integer{0, 100}, "");
    fields.add("backup", backup, Reference{"server"}, "");
  }

  std::string name;
  int weight = 1;
  std::string backup;
};

/// Options with a key of each format.
struct Sample {
  enum class Mode { fast, careful };
  static constexpr std::array<std::string_view, 2> modes{"fast", "careful"};

  void describe(Fields& fields) {
    fields.allow_extensions();
    fields.add("text", text, Text{}, "");
    fields.add("token", token, Secret{}, "");
    fields.add("hosts", hosts, List{Text{}}, "");
    fields.add("enabled", enabled, Boolean{}, "");
    fields.add("percent", percent, Real{0, 100}, "");
    fields.add("timeout", timeout, Or{"off", Span{}}, "");
    fields.add("size", size, Size{}, "");
    fields.add("mode", mode, Choice{modes}, "");
    fields.add("servers", servers, List{Object<Server>{"name"}}, "");
    if (fields.checking()) fields.at_most_one_of({"token", "text"});
  }

  std::string text;
  std::string token;
  std::vector<std::string> hosts;
  bool enabled = false;
  double percent = 50;
  std::optional<Duration> timeout = 1s;
  std::uint64_t size = 0;
  Mode mode = Mode::fast;
  std::vector<Server> servers;
};

class ConfigReader : public testing::Test {
 protected:
  ConfigReader() {
    setenv("TIDEGATE_TEST_WORD", "tide: #${gate}", 1);
    setenv("TIDEGATE_TEST_EMPTY", "", 1);
  }

  /// A line for each, without the file's name.
  std::string errors(std::string_view text) {
    const std::string file = dir.write("sample.yaml", text);
    Reader reader(file);
    sample_ = {};
    if (const auto root = reader.parse())
      reader.within("", root->at, [&] { Object<Sample>{}.read(*root, reader, sample_); });
    reader.check_references();
    files = reader.inputs().files;
    std::string lines;
    for (const std::string& line : texts_of(reader.findings(), Finding::Level::error))
      lines.append(lines.empty() ? "" : "\n").append(line, file.size() + 1);
    return lines;
  }

  Sample read(std::string_view text) {
    EXPECT_EQ(errors(text), "") << text;
    return sample_;
  }

  void expect_errors(std::initializer_list<std::pair<const char*, const char*>> cases) {
    for (const auto& [text, start] : cases) EXPECT_THAT(errors(text), StartsWith(start)) << text;
  }

  test::TempDir dir;
  std::set<std::filesystem::path> files;

 private:
  Sample sample_;
};

TEST_F(ConfigReader, TakesDurationsAndSizesWithUnits) {
  EXPECT_EQ(read("timeout: 1.5s").timeout, 1500ms);
  EXPECT_EQ(read("timeout: 1m30s").timeout, 90s);
  EXPECT_EQ(read("timeout: 30 s").timeout, 30s);
  EXPECT_EQ(read("timeout: 1d 1h 5ms").timeout, 25h + 5ms);
  EXPECT_FALSE(read("timeout: off").timeout);
  EXPECT_FALSE(read("timeout: false").timeout);
  EXPECT_EQ(read("size: 64KiB").size, 65'536U);
  EXPECT_EQ(read("size: 1.5 MB").size, 1'500'000U);
  EXPECT_EQ(read("size: 8GiB").size, 8ULL << 30);
}

TEST_F(ConfigReader, KeepsTextAsTypedAndIgnoresTheCaseOfWords) {
  EXPECT_THAT(read("hosts: [007, off, 1.10, 1e3, No]").hosts,
              testing::ElementsAre("007", "off", "1.10", "1e3", "No"));
  EXPECT_TRUE(read("enabled: TRUE").enabled);
  EXPECT_EQ(read("mode: Careful").mode, Sample::Mode::careful);
  EXPECT_EQ(read("servers: {name: a, weight: 010}").servers.at(0).weight, 10);
}

TEST_F(ConfigReader, TakesOneValueForAListOrAMap) {
  EXPECT_EQ(read("hosts: a").hosts.at(0), "a");
  EXPECT_EQ(read("servers: a").servers.at(0).name, "a");
}

TEST_F(ConfigReader, MergesAnchorsUnderTheKeysWrittenOut) {
  const Sample sample = read(
      "x-light: &light {weight: 2}\nx-heavy: &heavy {weight: 9, backup: a}\n"
      "servers:\n  - {name: a, weight: 5, <<: *light}\n  - {<<: [*light, *heavy], name: b}");
  EXPECT_EQ(to_json(sample.servers.at(0)), R"({"name":"a","weight":5})");
  EXPECT_EQ(to_json(sample.servers.at(1)), R"({"name":"b","weight":2,"backup":"a"})");
}

TEST_F(ConfigReader, IsUnmovedByABomCrlfOrDocumentMarker) {
  EXPECT_EQ(to_json(read("\xef\xbb\xbf---\r\ntext: |\r\n  a\r\n  b\r\nhosts:\r\n  - c\r\ntimeout: 2s\r\n")),
            to_json(read("text: |\n  a\n  b\nhosts:\n  - c\ntimeout: 2s\n")));
  EXPECT_THAT(errors("\xef\xbb\xbfmode: x\r\n"), StartsWith("1:7: "));
}

TEST_F(ConfigReader, TakesTheEnvironmentAsPlainText) {
  EXPECT_EQ(read("text: <${TIDEGATE_TEST_WORD}>").text, "<tide: #${gate}>");
  EXPECT_EQ(read("text: ${TIDEGATE_TEST_UNSET:-a}${TIDEGATE_TEST_EMPTY:-b}").text, "ab");
  EXPECT_EQ(read("text: $${HOME} costs $5").text, "${HOME} costs $5");
  EXPECT_EQ(read("timeout: ${TIDEGATE_TEST_UNSET:-3s}").timeout, 3s);
  expect_errors({{"text: ${TIDEGATE_TEST_UNSET}", "1:7: text: the environment variable TIDEGATE_TEST_UNSET"},
                 {"token: ${TIDEGATE_TEST_EMPTY}", "1:8: token: cannot be empty"},
                 {"text: ${OPEN", "1:7: text: a ${ is never closed"}});
}

TEST_F(ConfigReader, ReadsASecretBesideTheConfigAndRemembersItsFile) {
  const auto secret = dir.write("keys/token", " two\nlines\n");
  EXPECT_EQ(read("token: ${file:keys/token}").token, " two\nlines");
  EXPECT_TRUE(files.contains(secret));
  EXPECT_THAT(errors("token: ${file:missing}"), StartsWith("1:8: token: cannot read"));
  EXPECT_TRUE(files.contains(dir / "missing"));
}

TEST_F(ConfigReader, PlacesABadValueAndNamesItsKey) {
  expect_errors({
      {"timeout: 30", "1:10: timeout: \"30\" is not a duration"},
      {"timeout: -1s", "1:10: timeout: \"-1s\" is not a duration"},
      {"timeout: 0s", "1:10: timeout: 0s is out of range"},
      {"timeout: 99999999999999999999d", "1:10: timeout: 99999999999999999999d is out of range"},
      {"size: 5 apples", "1:7: size: \"5 apples\" is not a size"},
      {"percent: nan", "1:10: percent: \"nan\" is not a number"},
      {"percent: 100.5", "1:10: percent: 100.5 is out of range"},
      {"enabled: maybe", "1:10: enabled: \"maybe\" is neither"},
      {"text:\nmode: fast", "1:1: text: has no value"},
      {"text: [a]", "1:7: text: takes one value"},
      {"token: a\ntext: b", "2:1: text: cannot be combined with \"token\""},
      {"servers:\n  - a\n  - {name: b, weight: 101}", "3:23: servers[1].weight: 101 is out of range"},
      {"servers: {name: b, weight: 1.000}", "1:28: servers.weight: \"1.000\" is not a whole number"},
      {"servers:\n  - weight: 1", "2:5: servers[0]: \"name\" is required"},
      {"servers:\n  - a\n  - a", "3:5: servers[1].name: the server name \"a\" is already used on line 2"},
  });
}

TEST_F(ConfigReader, ReportsEveryErrorInFileOrderWithTheNearestWord) {
  EXPECT_EQ(errors("servers: {name: orders, backup: order}\ntimout: 1s\nmode: carful"),
            "1:33: servers.backup: no server is named \"order\"; did you mean \"orders\"?\n"
            "2:1: unknown key \"timout\"; did you mean \"timeout\"?\n"
            "3:7: mode: unknown value \"carful\"; did you mean \"careful\"?");
  EXPECT_THAT(errors("mode: zzzzzzzz"), HasSubstr("expected one of fast, careful"));
}

TEST_F(ConfigReader, RefusesWhatYamlWouldLetSlip) {
  expect_errors({
      {"", "1:1: the file is empty"},
      {"# nothing\n---\n", "1:1: the file is empty"},
      {"text: a\ntext: b", "2:1: the key \"text\" is repeated"},
      {"text: a\n---\ntext: b", "2:1: a second document"},
      {"text: \"open\nmode: fast\n", "1:7: this quote is never closed"},
      {"hosts: &loop [*loop]", "1:15: an alias cannot stand inside its own anchor"},
      {"text: !secret a", "1:7: YAML reads a leading ! as a tag"},
      {"text: caf\xe9", "1:10: the file is not UTF-8"},
  });
}

TEST_F(ConfigReader, NamesTheCauseOfACommonSlip) {
  expect_errors({{"hosts:\n\t- a", "2:1: a tab in the indentation"},
                 {"hosts:\n\u00a0 - a", "2:1: a non-breaking space"}});
  for (const char* text : {"text: *.example.com", "hosts: [a, *.example.com]", "text: [::1]:80", "text: {id}",
                           "hosts: [/users/{id}]", "hosts: [${TIDEGATE_TEST_WORD}]"})
    EXPECT_THAT(errors(text), HasSubstr("quotes")) << text;
  EXPECT_EQ(read("text: |-\n  a\n  \t\"*b").text, "a\n\t\"*b");
}

TEST_F(ConfigReader, BoundsSizeDepthAliasesAndErrors) {
  EXPECT_THAT(errors(std::string(max_file_size + 1, '#')), HasSubstr("larger than 32 MiB"));
  EXPECT_THAT(errors("x-a: " + std::string(100, '[') + std::string(100, ']')), HasSubstr("nested"));

  std::string doubling = "x-a:\n  - &a [a]\n";
  for (int level = 0; level < 40; ++level) {
    const std::string last = "a" + std::string(level, 'a');
    doubling.append("  - &a").append(last).append(" [*").append(last).append(", *").append(last).append(
        "]\n");
  }
  EXPECT_THAT(errors(doubling), HasSubstr("aliases expanded"));

  std::string typos;
  for (int i = 0; i < 2000; ++i) typos.append("key").append(std::to_string(i)).append(": 1\n");
  EXPECT_THAT(errors(typos), testing::EndsWith("only the first 1000 are shown"));
}

TEST_F(ConfigReader, ReadsBackWhatItWritesAndCanHideSecrets) {
  const Sample sample = read("{token: hush, timeout: 90.25s, mode: careful, servers: [a, b], percent: 0.5}");
  EXPECT_EQ(to_json(read(to_json(sample))),
            R"({"token":"hush","enabled":false,"percent":0.5,)"
            R"("timeout":"1m30s250ms","size":"0B","mode":"careful",)"
            R"("servers":[{"name":"a","weight":1},{"name":"b","weight":1}]})");
  const TextSet hidden;
  EXPECT_THAT(to_json(sample, &hidden), StartsWith(R"({"token":"<hidden>",)"));
}

}  // namespace
}  // namespace tidegate::config
