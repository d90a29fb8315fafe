set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_CXX_FLAGS_DEBUG "-g1")

add_compile_options(-Wall -Wextra)
# Each compiler has false alarms of its own, so only those of Debian 12 and 13 may stop a build.
if(CMAKE_CXX_COMPILER_VERSION MATCHES "^1[24]\\.")
  add_compile_options(-Werror)
endif()
add_compile_options(-Wno-missing-field-initializers -fstack-protector-strong)
add_compile_options($<IF:$<CXX_COMPILER_ID:GNU>,-Wshadow=local,-Wshadow>)
# GCC 12 reports an overlap that cannot happen in "literal" + std::string.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>)
# It also takes a coroutine's frame for wrongly freed, if it inlines only one of Asio's operators new and delete.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-mismatched-new-delete>)
add_compile_definitions(BOOST_ASIO_NO_DEPRECATED BOOST_ASIO_SEPARATE_COMPILATION)
# Some libraries ask for these, and the precompiled header serves only targets with the same flags.
add_compile_definitions(_FILE_OFFSET_BITS=64 NOMINMAX)
add_compile_options(-pthread)

if(TIDEGATE_SANITIZE)
  add_compile_options(-fsanitize=${TIDEGATE_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  # Asio's fences, which the thread sanitizer does not model, only back up its mutex.
  add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-tsan>)
  # Clang 14 cannot compile a coroutine with this check.
  add_compile_options($<$<CXX_COMPILER_ID:Clang>:-fno-sanitize=function>)
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=${TIDEGATE_SANITIZE})
endif()

find_program(CCACHE ccache)
if(CCACHE)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE})
endif()
find_program(MOLD mold)
if(MOLD)
  add_link_options(-fuse-ld=mold)
endif()
