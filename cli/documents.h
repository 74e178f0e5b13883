#pragma once

#include <string>

#include "cli/api_client.h"

namespace tamp::cli {

// A schema or table config in a file. Its text is sent as it is: the controller is the judge of it.
struct Document {
  std::string label;  // For messages.
  std::string text;
  std::string name;  // A table's has its type suffix.
  bool is_table = false;
};

// `name_key` is schemaName or tableName, or null for a file that may be either.
Result<Document> ReadDocument(const std::string& path, const char* name_key);

// Names the file in a refusal of it, and passes on what the controller ignored in it.
Status Accepted(const Document& document, const Result<Json>& reply);

Status UpdateConfig(const ApiClient& api, const Document& table, bool force);

}  // namespace tamp::cli
