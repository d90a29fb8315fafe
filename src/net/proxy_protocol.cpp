#include "tidegate/net/proxy_protocol.hpp"

#include "tidegate/base/text.hpp"

namespace tidegate::net {

namespace {

using State = ProxyHeader::State;

constexpr std::string_view text_signature = "PROXY ";
constexpr std::string_view binary_signature{"\r\n\r\n\0\r\nQUIT\n", 12};

ProxyHeader parse_text(std::string_view bytes) {
  constexpr std::size_t max_line = 107;
  const std::size_t end = bytes.substr(0, max_line).find("\r\n");
  if (end == std::string_view::npos) return {bytes.size() < max_line ? State::incomplete : State::invalid};
  std::string_view line = bytes.substr(text_signature.size(), end - text_signature.size());
  const std::string_view family = take_until(line, ' ');
  if (family == "UNKNOWN") return {State::complete, end + 2};
  const auto address = [&](std::string_view text) {
    return family == (contains(text, ":") ? "TCP6" : "TCP4") ? Ip::from(text) : std::nullopt;
  };
  const auto is_port = [](std::string_view text) {
    return parse_number<std::uint16_t>(text) && (text == "0" || !text.starts_with('0'));
  };
  const auto client = address(take_until(line, ' '));
  const bool valid =
      client && address(take_until(line, ' ')) && is_port(take_until(line, ' ')) && is_port(line);
  return {valid ? State::complete : State::invalid, end + 2, client};
}

/// Looks through the fields of type, length and value that follow the addresses.
bool tells_of_tls(std::string_view fields) {
  constexpr char ssl_type = 0x20;
  constexpr int client_ssl_bit = 1;
  while (fields.size() > 3) {
    const std::size_t length =
        static_cast<std::uint8_t>(fields[1]) << 8 | static_cast<std::uint8_t>(fields[2]);
    if (3 + length > fields.size()) break;
    if (fields[0] == ssl_type && length > 0) return (fields[3] & client_ssl_bit) != 0;
    fields.remove_prefix(3 + length);
  }
  return false;
}

ProxyHeader parse_binary(std::string_view bytes) {
  constexpr std::size_t fixed_size = 16;
  constexpr std::size_t local = 0x20, proxied = 0x21, ipv4 = 1, ipv6 = 2, last_family = 3, last_transport = 2;
  if (bytes.size() < fixed_size) return {};
  const auto byte = [&](std::size_t index) -> std::size_t { return static_cast<std::uint8_t>(bytes[index]); };
  const std::size_t command = byte(12);
  const std::size_t family = byte(13) >> 4;
  const std::size_t size = fixed_size + (byte(14) << 8 | byte(15));
  if ((command != local && command != proxied) || family > last_family || (byte(13) & 0xf) > last_transport)
    return {State::invalid};
  if (bytes.size() < size) return {};
  if (command == local || (family != ipv4 && family != ipv6)) return {State::complete, size};
  const std::size_t width = family == ipv4 ? 4 : 16;
  const std::size_t addresses_end = fixed_size + 2 * (width + sizeof(std::uint16_t));
  if (size < addresses_end) return {State::invalid};
  return {State::complete, size, Ip::from_bytes(bytes.substr(fixed_size, width)),
          tells_of_tls(bytes.substr(addresses_end, size - addresses_end))};
}

}  // namespace

ProxyHeader ProxyHeader::parse(std::string_view bytes) {
  if (bytes.starts_with(text_signature)) return parse_text(bytes);
  if (bytes.starts_with(binary_signature)) return parse_binary(bytes);
  return {text_signature.starts_with(bytes) || binary_signature.starts_with(bytes) ? State::incomplete
                                                                                   : State::invalid};
}

}  // namespace tidegate::net
