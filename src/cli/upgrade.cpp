#include <fmt/format.h>

#include "admin_client.hpp"
#include "commands.hpp"
#include "tidegate/base/json_reader.hpp"

namespace tidegate::cli {

int upgrade(const AdminAccess& access, bool as_json) {
  const http_client::Response reply = ask_gateway(access, "POST", "/upgrade");
  const boost::json::value report = parse_json(reply.body);
  if (reply.status == 404 || reply.status == 405)
    throw std::runtime_error("the running gateway is too old to hand over; restart it");
  if (!value_at(report, {"ok"}).is_bool()) throw_refusal(reply.status, reply.body);

  const bool upgraded = reply.status == 200;
  for (const boost::json::value& error : items_at(report, {"errors"}))
    fmt::print(stderr, "{}\n", printable(text_at(error, {})));
  if (as_json) {
    fmt::print("{}", reply.body);
  } else if (upgraded) {
    fmt::print("upgraded: process {} serves, with tidegate {}\n", integer_at(report, {"pid"}).value_or(0),
               printable(text_at(report, {"version"})));
  } else if (reply.status != 409) {
    fmt::print(stderr, "the upgrade failed, and the old process is still running\n");
  }
  return upgraded ? exit_ok : exit_failed;
}

}  // namespace tidegate::cli
