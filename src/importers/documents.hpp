#pragma once

#include <memory>
#include <span>
#include <vector>

#include "tidegate/config/node.hpp"
#include "value.hpp"

namespace tidegate::importers {

/// One of the YAML documents of a file, or its counterpart in a properties file.
using Document = std::shared_ptr<const config::Node>;

/// Of all the files, in their order. Throws Broken.
std::vector<Document> read_documents(std::span<const File> files);
/// Each is a flat map. Throws Broken.
std::vector<Document> read_properties(std::string_view text, std::uint32_t file);

/// With its keys as they stand.
std::unique_ptr<Value> value_of(const Document& document);

}  // namespace tidegate::importers
