# Makes the library tidegate_NAME from src/NAME. USES and PRIVATE name modules and libraries.
function(tidegate_module name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "USES;PRIVATE")
  file(GLOB sources CONFIGURE_DEPENDS src/${name}/*.cpp)
  # The empty source lets a module be all headers.
  add_library(tidegate_${name} STATIC ${sources} ${PROJECT_BINARY_DIR}/precompiled.cpp)
  target_include_directories(tidegate_${name} PUBLIC include)
  foreach(used IN LISTS arg_USES)
    if(TARGET tidegate_${used})
      set(used tidegate_${used})
    endif()
    target_link_libraries(tidegate_${name} PUBLIC ${used})
  endforeach()
  target_link_libraries(tidegate_${name} PRIVATE ${arg_PRIVATE})
  target_precompile_headers(tidegate_${name} REUSE_FROM tidegate_precompiled)
endfunction()

# Compiles FILE into TARGET as the string_view tidegate::embedded::SYMBOL.
function(tidegate_embed target symbol file)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  file(READ ${file} content)
  set(source ${PROJECT_BINARY_DIR}/embedded/${symbol}.cpp)
  file(CONFIGURE OUTPUT ${source} @ONLY CONTENT [[
#include <string_view>
namespace tidegate::embedded {
extern const std::string_view @symbol@;
const std::string_view @symbol@ = R"embedded(@content@)embedded";
}
]])
  target_sources(${target} PRIVATE ${source})
endfunction()

file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/precompiled.cpp CONTENT "")
add_library(tidegate_precompiled OBJECT ${PROJECT_BINARY_DIR}/precompiled.cpp)
target_link_libraries(tidegate_precompiled PRIVATE fmt::fmt Threads::Threads)
target_precompile_headers(tidegate_precompiled PRIVATE
  <algorithm> <atomic> <chrono> <filesystem> <functional> <map> <memory> <mutex> <optional> <string> <thread>
  <unordered_map> <utility> <vector> <fmt/format.h> <boost/asio/awaitable.hpp> <boost/asio/io_context.hpp>
  <boost/asio/use_awaitable.hpp> <boost/intrusive/list.hpp>)

# Compiles the files of DIRECTORY into TARGET as the map, by name, that tidegate::embedded::SYMBOL() gives.
function(tidegate_embed_directory target symbol directory)
  file(GLOB files CONFIGURE_DEPENDS ${directory}/*)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${files})
  set(entries "")
  foreach(file IN LISTS files)
    cmake_path(GET file FILENAME name)
    file(READ ${file} content)
    string(APPEND entries "{\"${name}\", R\"embedded(${content})embedded\"},\n")
  endforeach()
  set(source ${PROJECT_BINARY_DIR}/embedded/${symbol}.cpp)
  file(CONFIGURE OUTPUT ${source} @ONLY CONTENT [[
#include <map>
#include <string_view>
namespace tidegate::embedded {
const std::map<std::string_view, std::string_view>& @symbol@() {
  static const std::map<std::string_view, std::string_view> files = {@entries@};
  return files;
}
}
]])
  target_sources(${target} PRIVATE ${source})
endfunction()
