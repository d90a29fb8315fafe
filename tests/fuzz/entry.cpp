#include <cstdint>
#include <cstdlib>

#include "fuzz/targets.hpp"
#include "tidegate/base/log.hpp"

// Most inputs are worth a warning, and those would bury the fuzzer's own output.
extern "C" int LLVMFuzzerInitialize(int* /*count*/, char*** /*arguments*/) {
  tidegate::log::set_level(tidegate::log::Level::off);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const char* const name = std::getenv("TIDEGATE_FUZZ_TARGET");
  static const auto target = tidegate::test::fuzz_targets().at(name != nullptr ? name : "");
  target({reinterpret_cast<const char*>(data), size});
  return 0;
}
