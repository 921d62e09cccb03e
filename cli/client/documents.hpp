// Objects as JSON and YAML, for the API server and for `-o`.
#pragma once

#include <string>
#include <vector>

#include "api/cluster.hpp"
#include "api/job.hpp"

namespace giveway::cli {

std::string documentOf(const api::Job& job);  // JSON
std::string manifestOf(const api::Job& job);  // the same without the status

// JSON of a List. For jobs, nodes and accounts.
template <class Object>
std::string listOf(const std::vector<Object>& objects);

inline bool isDocumentFormat(const std::string& format) { return format == "json" || format == "yaml"; }
std::string reformat(const std::string& json, const std::string& format);

}  // namespace giveway::cli
