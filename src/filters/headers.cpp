
#include <boost/container/small_vector.hpp>

#include "header_changes.hpp"
#include "tidegate/filters/context.hpp"
#include "tidegate/filters/make.hpp"
#include "tidegate/http/value_template.hpp"
#include "tidegate/telemetry/request_record.hpp"

namespace tidegate::filters {

/// What the two header filters share.
class HeaderEdits : public Filter {
 public:
  void describe(config::Fields& fields) override {
    using namespace config;
    const Map values{Checked(http::checked_settable_header), MaybeSecret{{true}, http::checked_header_value}};
    fields.add("set", set_, values, "Headers that replace any of their name.");
    fields.add("add", add_, values, "Headers that join any of their name.");
    fields.add("default", defaults_, values, "Headers that are set only where they are absent.");
    fields.add("replace", replace_, values, "Headers that are set only where they are present.");
    fields.add("remove", remove_, List{Checked(http::checked_settable_header)}, "Names of headers to drop.");
    changes_.describe(fields);
    if (!fields.checking()) return;
    if (set_.empty() && add_.empty() && defaults_.empty() && replace_.empty() && remove_.empty() &&
        changes_.empty())
      fields.error({}, "needs set, add or remove, or default, replace, rename, copy, dedupe or substitute");
    for (const auto* edits : {&set_, &add_, &defaults_, &replace_}) {
      for (const auto& [name, value] : *edits) http::hide_if_credential(fields, name, value);
    }
  }

  void prepare(Context& context) override {
    has_changes_ = !changes_.empty();
    const bool has_placeholders = context.reader.document_at(context.place.at).has_placeholders;
    for (const auto& [listed, action] : {std::pair(&set_, Action::set),
                                         {&replace_, Action::set_if_present},
                                         {&add_, Action::add},
                                         {&defaults_, Action::set_if_absent}}) {
      for (const auto& [name, value] : *listed)
        edits_.push_back({name,
                          has_placeholders ? http::ValueTemplate(trim(value), context.parameters)
                                           : http::ValueTemplate::literal(trim(value)),
                          action});
    }
    for (const Edit& edit : edits_) {
      edit.value.note_unknown_names(context.reader, context.place, edit.name, context.parameters);
      if (context.may_be_from_first_release && defaults_.empty() && replace_.empty() && changes_.empty())
        note_later_placeholders(edit, context);
    }
  }

 protected:
  CacheImpact with_edits(CacheImpact impact) const {
    using Kind = http::ValueTemplate::Part::Kind;
    for (const Edit& edit : edits_) {
      impact.headers.emplace_back(edit.name);
      for (const http::ValueTemplate::Part& part : edit.value.parts()) {
        if (part.kind == Kind::request_id || part.kind == Kind::attribute)
          impact.per_request_headers.emplace_back(edit.name);
        if (part.kind == Kind::attribute && part.attribute.kind != http::Attribute::Kind::ip)
          impact.sources.push_back(part.attribute);
      }
    }
    for (const auto& [from, to] : changes_.transfers()) {
      impact.headers.push_back(to);
      if (!impact.edits_request) continue;
      impact.per_request_headers.push_back(to);
      impact.sources.push_back({http::Attribute::Kind::header, lowercase(from)});
    }
    return impact;
  }

  void apply(http::Exchange& exchange, http::Headers& headers) const {
    // Values are read first, so that a header can be renamed.
    boost::container::small_vector<std::optional<std::string_view>, 8> values;
    const std::string_view route = telemetry::RequestRecord::of(exchange).route;
    for (const Edit& edit : edits_) values.push_back(edit.value.fill_header(exchange, {route}));
    for (const std::string& name : remove_) http::remove_with_lookalikes(headers, name);
    for (std::size_t i = 0; i < edits_.size(); ++i) {
      const Edit& edit = edits_[i];
      if (edit.action == Action::set_if_absent) {
        if (headers.find(edit.name)) continue;
      } else if (edit.action != Action::add || !values[i]) {
        const bool stays_absent = edit.action == Action::set_if_present && !headers.find(edit.name);
        http::remove_with_lookalikes(headers, edit.name);
        if (stays_absent) continue;
      }
      if (values[i]) headers.add_borrowed(edit.name, *values[i]);
    }
    if (has_changes_) changes_.apply(headers);
  }

 private:
  enum class Action { set, add, set_if_absent, set_if_present };

  struct Edit {
    std::string_view name;
    http::ValueTemplate value;
    Action action;
  };

  static void note_later_placeholders(const Edit& edit, const Context& context) {
    using Part = http::ValueTemplate::Part;
    for (const Part& part : edit.value.parts()) {
      const bool is_own_parameter = !context.route.empty() && context.parameters.contains(part.text);
      // A config with plans or groups was written for these.
      const bool is_meant = part.attribute.is_of_caller() && context.consumers->has_attributes();
      if ((part.yields_to_parameter && !is_own_parameter && !is_meant) ||
          part.attribute.kind == http::Attribute::Kind::cookie)
        context.reader.note(
            context.place,
            fmt::format("{}: {{{}}} is a placeholder, which earlier releases sent as it stands; "
                        "to confirm that it is meant as one, give the entry an id",
                        edit.name, part.text));
    }
  }

  config::Named<std::string> set_;
  config::Named<std::string> add_;
  config::Named<std::string> defaults_;
  config::Named<std::string> replace_;
  std::vector<std::string> remove_;
  std::vector<Edit> edits_;
  HeaderChanges changes_;
  bool has_changes_ = false;
};

class RequestHeaders final : public HeaderEdits {
 public:
  Verdict on_request(http::Exchange& exchange) const override {
    apply(exchange, exchange.request.headers);
    return Verdict::pass;
  }

  CacheImpact cache_impact() const override { return with_edits({.edits_request = true}); }
};

class ResponseHeaders final : public HeaderEdits {
 public:
  void on_response(http::Exchange& exchange) const override { apply(exchange, exchange.response.headers); }

  CacheImpact cache_impact() const override { return with_edits({.edits_response = true}); }
};

template std::shared_ptr<Filter> make<RequestHeaders>();
template std::shared_ptr<Filter> make<ResponseHeaders>();

}  // namespace tidegate::filters
