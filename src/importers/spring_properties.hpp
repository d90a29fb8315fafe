#pragma once

#include <memory>
#include <span>

#include "documents.hpp"

namespace tidegate::importers {

/// The documents of the active profiles as one tree with relaxed keys, its placeholders filled in. One that
/// the files do not define becomes a variable.
std::unique_ptr<Value> read_spring_properties(std::span<const Document> documents, const Request& request,
                                              Notes& notes);

/// Lays a document over the tree: maps merge, and a list replaces the one before it.
void merge_properties(Value& root, const config::Node& document);
void fill_placeholders(Value& root);

/// A duration in milliseconds, as Spring reads it. A bare number is in `unit`.
double milliseconds_in(const Value& value, double otherwise, double unit = 1);
std::int64_t bytes_in(const Value& value, std::int64_t otherwise);
/// A status by its number, or by a name such as BAD_GATEWAY. Throws Unsupported.
int status_named(const std::string& name, Origin at);

}  // namespace tidegate::importers
