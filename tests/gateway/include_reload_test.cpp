#include <fstream>

#include <gmock/gmock.h>

#include "support/traffic.hpp"

namespace tidegate::test {
namespace {

std::string serving(const std::string& name, const std::string& body) {
  return yaml("routes:\n  - {name: $1, match: {path: /$1}, respond: {body: $2}}\n", name, body);
}

class IncludeReload : public testing::Test {
 protected:
  bool comes_to(const std::string& path, const std::string& summary) const {
    return eventually([&] { return gateway.get(path).summary() == summary; });
  }
  bool is_refused_for(const std::string& cause) const {
    return eventually([&] { return shown(gateway, "last_reload/errors").find(cause) != std::string::npos; });
  }

  TempDir dir;
  std::filesystem::path first = dir.write("teams/a/a.yaml", serving("a", "one"));
  TestGateway gateway{"include: teams/*/*.yaml\nserver: {watch_config: true}", {.file = dir / "main.yaml"}};
};

TEST_F(IncludeReload, FollowsAFileThatAppearsChangesAndGoes) {
  const std::filesystem::path second = dir.write("teams/b/b.yaml", serving("b", "one"));
  ASSERT_TRUE(comes_to("/b", "200 one"));
  EXPECT_EQ(shown(gateway, "routes/b/file"), second.string());
  EXPECT_EQ(gateway.metric("config_files"), 3);

  replace_file(second, serving("b", "two"));
  ASSERT_TRUE(comes_to("/b", "200 two"));

  std::filesystem::remove_all(dir / "teams");
  EXPECT_TRUE(comes_to("/b", "404 no_route"));
  EXPECT_TRUE(comes_to("/a", "404 no_route"));
}

TEST_F(IncludeReload, KeepsAllOfTheOldWhileOneFileIsBroken) {
  const std::filesystem::path broken = dir.write("teams/b/b.yaml", "routes: [");
  ASSERT_TRUE(is_refused_for("teams/b/b.yaml:"));
  replace_file(first, serving("a", "two"));
  EXPECT_FALSE(gateway.daemon().reload().ok());
  EXPECT_EQ(gateway.get("/a").body, "one");

  std::filesystem::remove(broken);
  EXPECT_TRUE(comes_to("/a", "200 two"));
}

TEST_F(IncludeReload, WaitsForTheWriterOfANewFile) {
  std::ofstream editor(dir / "teams/a/b.yaml");
  editor << serving("half", "half") << std::flush;
  EXPECT_TRUE(stays([&] { return gateway.get("/half").status == 404; }, 400ms));
  editor << "  - {name: rest, respond: {body: whole}}\n";
  editor.close();
  EXPECT_TRUE(comes_to("/rest", "200 whole"));
}

TEST_F(IncludeReload, RefusesAFileOfConsumersThatIsLeftEmpty) {
  const std::filesystem::path consumers =
      dir.write("teams/a/consumers.yaml", "consumers: {acme: {api_keys: k}}");
  ASSERT_EQ(gateway.await_metric("config_files", 3), 3);
  replace_file(consumers, "# Generated.\n");
  EXPECT_TRUE(is_refused_for("consumers.yaml: it is empty"));
}

TEST_F(IncludeReload, RefusesAFileThatLostItsRoutesKeyUntilAsked) {
  replace_file(first, "upstreams: {}\n");
  ASSERT_TRUE(is_refused_for("a.yaml: it has no"));
  EXPECT_EQ(gateway.get("/a").body, "one");
  EXPECT_TRUE(gateway.daemon().reload().ok());
  EXPECT_EQ(gateway.get("/a").status, 404);
}

}  // namespace
}  // namespace tidegate::test
