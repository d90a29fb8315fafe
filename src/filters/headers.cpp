#include <boost/container/small_vector.hpp>

#include "auth.hpp"
#include "tidegate/filters/make.hpp"
#include "value_template.hpp"

namespace tidegate::filters {

/// What the two header filters share.
class HeaderEdits : public Filter {
 public:
  void describe(config::Fields& fields) override {
    using namespace config;
    const Map values{Checked(http::checked_settable_header), MaybeSecret{{true}, http::checked_header_value}};
    fields.add("set", set_, values, "Headers that replace any of their name.");
    fields.add("add", add_, values, "Headers that join any of their name.");
    fields.add("remove", remove_, List{Checked(http::checked_settable_header)}, "Names of headers to drop.");
    if (!fields.checking()) return;
    if (set_.empty() && add_.empty() && remove_.empty()) fields.error({}, "needs set, add or remove");
    for (const auto* edits : {&set_, &add_}) {
      for (const auto& [name, value] : *edits) http::hide_if_credential(fields, name, value);
    }
  }

  void prepare(Context& context) override {
    for (const auto& [name, value] : set_) edits_.push_back({name, {trim(value), context.parameters}, true});
    for (const auto& [name, value] : add_) edits_.push_back({name, {trim(value), context.parameters}, false});
    for (const Edit& edit : edits_) {
      for (const std::string& name : edit.value.unknown_names())
        context.reader.note(
            context.place, fmt::format("{}: {}", edit.name, ValueTemplate::advice(name, context.parameters)));
    }
  }

 protected:
  void apply(http::Exchange& exchange, http::Headers& headers) const {
    // Values are read first, so that a header can be renamed.
    boost::container::small_vector<std::optional<std::string_view>, 8> values;
    for (const Edit& edit : edits_) values.push_back(edit.value.fill(exchange));
    for (const std::string& name : remove_) remove_with_lookalikes(headers, name);
    for (std::size_t i = 0; i < edits_.size(); ++i) {
      if (edits_[i].replaces || !values[i]) remove_with_lookalikes(headers, edits_[i].name);
      if (values[i]) headers.add_borrowed(edits_[i].name, *values[i]);
    }
  }

 private:
  struct Edit {
    std::string_view name;
    ValueTemplate value;
    bool replaces;
  };

  config::Named<std::string> set_;
  config::Named<std::string> add_;
  std::vector<std::string> remove_;
  std::vector<Edit> edits_;
};

class RequestHeaders final : public HeaderEdits {
 public:
  Verdict on_request(http::Exchange& exchange) const override {
    apply(exchange, exchange.request.headers);
    return Verdict::pass;
  }
};

class ResponseHeaders final : public HeaderEdits {
 public:
  void on_response(http::Exchange& exchange) const override { apply(exchange, exchange.response.headers); }
};

template std::shared_ptr<Filter> make<RequestHeaders>();
template std::shared_ptr<Filter> make<ResponseHeaders>();

}  // namespace tidegate::filters
