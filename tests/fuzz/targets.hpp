#pragma once

#include <map>
#include <string_view>

namespace tidegate::test {

/// Takes any bytes. It throws std::logic_error if a promise of the code under it is broken.
using FuzzTarget = void (*)(std::string_view input);

/// By the name of their folder in the corpus.
const std::map<std::string_view, FuzzTarget>& fuzz_targets();

void fuzz_beast_agreement(std::string_view input);
void fuzz_http1_request(std::string_view input);
void fuzz_http1_reply(std::string_view input);
void fuzz_http2_request(std::string_view input);
void fuzz_http2_reply(std::string_view input);

}  // namespace tidegate::test
