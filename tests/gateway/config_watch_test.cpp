#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>

#include <gmock/gmock.h>

#include "support/test_gateway.hpp"

namespace tidegate::test {
namespace {

std::string watched(std::string_view body) {
  return respond_with(body) + "server: {watch_config: true}\n";
}

bool comes_to_serve(const TestGateway& gateway, std::string_view body) {
  return eventually([&] { return gateway.get().body == body; });
}

double failed_reloads(const TestGateway& gateway) {
  return gateway.metric(R"(config_reloads_total{result="failure"})");
}

TEST(ConfigWatch, SeesEachFileRenamedIntoPlace) {
  TestGateway gateway(watched("one"));
  for (const char* body : {"two", "three"}) {
    gateway.rewrite(watched(body));
    EXPECT_TRUE(comes_to_serve(gateway, body));
  }
}

TEST(ConfigWatch, WaitsForAWriterToCloseTheFile) {
  TestGateway gateway(watched("old"));
  auto unmoved = [&] { return gateway.get().body == "old" && failed_reloads(gateway) == 0; };

  std::ofstream editor(gateway.file());
  EXPECT_TRUE(stays(unmoved, 400ms));
  // This half would load, were it read.
  editor << gateway.render("server: {watch_config: true}") << respond_with("half") << std::flush;
  EXPECT_TRUE(stays(unmoved, 400ms));
  editor << "  - {name: rest, match: {path: /}, respond: {status: 200, body: whole}}\n";
  editor.close();

  EXPECT_TRUE(comes_to_serve(gateway, "whole"));
  EXPECT_EQ(failed_reloads(gateway), 0);
}

TEST(ConfigWatch, GoesOnAfterABadFileAndAfterNoFile) {
  TestGateway gateway(watched("old"));

  write_file(gateway.file(), "routes: [");
  EXPECT_TRUE(eventually([&] { return failed_reloads(gateway) > 0; }));
  std::filesystem::remove(gateway.file());
  EXPECT_EQ(gateway.get().body, "old");
  write_file(gateway.file(), gateway.render(watched("new")));

  EXPECT_TRUE(comes_to_serve(gateway, "new"));
}

TEST(ConfigWatch, FollowsAConfigMapUpdate) {
  namespace fs = std::filesystem;
  TempDir mount;
  fs::create_directory(mount / "..first");
  fs::create_directory_symlink("..first", mount / "..data");
  fs::create_symlink("..data/tidegate.yaml", mount / "tidegate.yaml");
  TestGateway gateway(watched("first"), {.file = mount / "tidegate.yaml"});

  for (const std::string version : {"second", "third"}) {
    const fs::path previous = fs::canonical(mount / "..data");
    mount.write(".." + version + "/tidegate.yaml", gateway.render(watched(version)));
    fs::create_directory_symlink(".." + version, mount / "..data_tmp");
    fs::rename(mount / "..data_tmp", mount / "..data");
    fs::remove_all(previous);

    EXPECT_TRUE(comes_to_serve(gateway, version));
  }
}

TEST(ConfigWatch, SeesAFileThatTheConfigReads) {
  TempDir secrets;
  const auto file = secrets.write("greeting", "hello\n");
  TestGateway gateway(watched("${file:" + file.string() + "}"));
  ASSERT_EQ(gateway.get().body, "hello");

  write_file(file, "goodbye\n");

  EXPECT_TRUE(comes_to_serve(gateway, "goodbye"));
}

TEST(ConfigWatch, IgnoresOtherFilesInTheDirectory) {
  TestGateway gateway(watched("old"));
  const double generation = gateway.metric("config_generation");

  write_file(gateway.file().parent_path() / "notes.txt", "unrelated");

  EXPECT_TRUE(stays([&] { return gateway.metric("config_generation") == generation; }, 400ms));
}

TEST(ConfigWatch, CanBeTurnedOffAndOn) {
  TestGateway gateway(respond_with("old") + "server: {watch_config: false}");
  gateway.rewrite(watched("unseen"));
  EXPECT_TRUE(stays([&] { return gateway.get().body == "old"; }, 400ms));

  ASSERT_TRUE(gateway.daemon().reload().ok());
  gateway.rewrite(watched("seen"));

  EXPECT_TRUE(comes_to_serve(gateway, "seen"));
}

TEST(ConfigWatch, RefusesAFileThatEndsBeforeItsRoutes) {
  TestGateway gateway(watched("old"));

  gateway.rewrite("server: {watch_config: true}\n");
  ASSERT_TRUE(eventually([&] { return failed_reloads(gateway) > 0; }));
  EXPECT_EQ(gateway.get().body, "old");
  EXPECT_THAT(gateway.admin("GET", "/status").body, testing::HasSubstr("routes: []"));

  gateway.rewrite("server: {watch_config: true}\nroutes: []\n");
  EXPECT_TRUE(eventually([&] { return gateway.get().status == 404; }));
}

TEST(ConfigWatch, LeavesAFileWithoutRoutesToAnExplicitReload) {
  TestGateway gateway(respond_with("old"));

  EXPECT_TRUE(gateway.reload("").ok());
  EXPECT_EQ(gateway.get().status, 404);
}

}  // namespace
}  // namespace tidegate::test
