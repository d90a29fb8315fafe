#pragma once

#include "tidegate/http/key.hpp"

namespace tidegate::http {

/// Text with {placeholders} in it.
class ValueTemplate {
 public:
  /// When it is filled in. {status}, {reason} and {response.NAME} are placeholders only once there is a
  /// reply.
  enum class Stage { request, reply };

  struct Part {
    enum class Kind { text, request_id, route, method, attribute, status, reason, response_header };
    Kind kind;
    /// For a placeholder, its name.
    std::string text;
    Attribute attribute;
    /// A path parameter of that name comes first, on the routes that have one.
    bool yields_to_parameter = false;
  };

  /// What the exchange does not hold.
  struct Context {
    std::string_view route;
    int status = 0;
  };

  ValueTemplate() = default;
  /// Braces that name nothing, not even one of the path `parameters`, are plain text.
  ValueTemplate(std::string_view text, const TextSet& parameters, Stage stage = Stage::request);
  static ValueTemplate literal(std::string_view text);

  /// Each placeholder's value goes through `convert(part, optional value)`. Nothing if that gives nothing.
  template <class Convert>
  std::optional<std::string_view> fill(Exchange& exchange, const Context& context,
                                       const Convert& convert) const {
    std::string_view whole;
    for (const Part& part : parts_) {
      const std::optional<std::string_view> value =
          part.kind == Part::Kind::text ? part.text : convert(part, read(part, exchange, context));
      if (!value) return std::nullopt;
      whole = whole.empty() ? *value : exchange.request.headers.text.join({whole, *value});
    }
    return whole;
  }

  /// Nothing if a value is missing or cannot stand in a header.
  std::optional<std::string_view> fill_header(Exchange& exchange, const Context& context) const;

  const std::vector<Part>& parts() const { return parts_; }
  /// Whether it holds what an auth filter gives, on a route with these path parameters.
  bool needs_caller(const TextSet& parameters) const;

  /// Notes what stands in braces and looks like a placeholder, but is none.
  void note_unknown_names(config::Reader& reader, const config::Place& place, std::string_view label,
                          const TextSet& parameters) const;

 private:
  std::optional<Part> placeholder(std::string_view name, const TextSet& parameters) const;
  std::string advice(std::string_view unknown_name, const TextSet& parameters) const;
  static std::optional<std::string_view> read(const Part& part, Exchange& exchange, const Context& context);

  Stage stage_ = Stage::request;
  std::vector<Part> parts_;
  std::vector<std::string> unknown_names_;
};

}  // namespace tidegate::http
