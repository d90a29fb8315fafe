#include "tidegate/compression/encoding.hpp"

#include "tidegate/base/text.hpp"

namespace tidegate::compression {

namespace {

/// Nothing if the list does not have the name.
std::optional<double> weight_of(std::string_view name, std::string_view accepted) {
  while (!accepted.empty()) {
    std::string_view item = take_until(accepted, ',');
    const std::string_view coding = trim(take_until(item, ';'));
    if (!iequals(coding, name) && !(name == "gzip" && iequals(coding, "x-gzip"))) continue;
    return iequals(trim(take_until(item, '=')), "q") ? parse_number<double>(trim(item)).value_or(0) : 1;
  }
  return std::nullopt;
}

}  // namespace

std::optional<Encoding> choose_encoding(std::string_view accepted, std::span<const Encoding> offered) {
  const double of_others = weight_of("*", accepted).value_or(0);
  std::optional<Encoding> best;
  double best_weight = 0;
  for (const Encoding encoding : offered) {
    if (const double weight = weight_of(name_of(encoding), accepted).value_or(of_others);
        weight > best_weight) {
      best = encoding;
      best_weight = weight;
    }
  }
  return weight_of("identity", accepted).value_or(0) > best_weight ? std::nullopt : best;
}

Stats::Totals Stats::totals(std::size_t encoding) const {
  Totals totals;
  shards_.for_each([&](const auto& counts) {
    totals.replies += counts[encoding].replies.get();
    totals.bytes_in += counts[encoding].bytes_in.get();
    totals.bytes_out += counts[encoding].bytes_out.get();
  });
  return totals;
}

}  // namespace tidegate::compression
