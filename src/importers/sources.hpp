#pragma once

#include <span>
#include <vector>

#include "documents.hpp"
#include "model.hpp"

namespace tidegate::importers {

// Each of these reads the documents of its source into a model. They throw Broken.
Model read_kong(std::span<const Document> documents);
Model read_spring(std::span<const Document> documents, const Request& request);
Model read_zuul(std::span<const Document> documents, const Request& request);
Model read_openapi(std::span<const Document> documents, const Request& request);

}  // namespace tidegate::importers
