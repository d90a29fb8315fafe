#pragma once

#include <optional>
#include <span>

#include "documents.hpp"

namespace tidegate::importers {

/// What the source is called in a message.
std::string_view title_of(Source source);

/// The source that the documents show, which must be `wanted` if that is given. Throws Broken.
Source detect_source(std::span<const Document> documents, std::optional<Source> wanted);

}  // namespace tidegate::importers
