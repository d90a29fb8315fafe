#pragma once

#include <map>
#include <string_view>

namespace tidegate::test {

/// Takes any bytes. It throws std::logic_error if a promise of the code under it is broken.
using FuzzTarget = void (*)(std::string_view input);

/// By the name of their folder in the corpus.
const std::map<std::string_view, FuzzTarget>& fuzz_targets();

void fuzz_acme_record(std::string_view input);
void fuzz_acme_reply(std::string_view input);
void fuzz_beast_agreement(std::string_view input);
void fuzz_cache_headers(std::string_view input);
void fuzz_content_coding(std::string_view input);
void fuzz_frames(std::string_view input);
void fuzz_handover(std::string_view input);
void fuzz_handover_channel(std::string_view input);
void fuzz_http1_reply(std::string_view input);
void fuzz_http1_request(std::string_view input);
void fuzz_http2_reply(std::string_view input);
void fuzz_http2_request(std::string_view input);
void fuzz_import_kong(std::string_view input);
void fuzz_import_openapi(std::string_view input);
void fuzz_import_spring(std::string_view input);
void fuzz_kubernetes_objects(std::string_view input);
void fuzz_limit_handover(std::string_view input);
void fuzz_local_file(std::string_view input);
void fuzz_lua(std::string_view input);
void fuzz_pattern(std::string_view input);
void fuzz_proxy_headers(std::string_view input);
void fuzz_redis_note(std::string_view input);
void fuzz_registry_reply(std::string_view input);
void fuzz_service_reply(std::string_view input);
void fuzz_settings(std::string_view input);
void fuzz_srv_reply(std::string_view input);

}  // namespace tidegate::test
