// What every Kubernetes object has.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "api/units.hpp"

namespace giveway::api {

inline constexpr const char* kApiVersion = "giveway.dev/v1";

inline constexpr const char* kGpuTypeLabel = "giveway.dev/gpu-type";  // on a ComputeNode

using Labels = std::map<std::string, std::string>;

struct Metadata {
  std::string name;
  std::string space;  // the namespace
  std::string uid;
  std::string resourceVersion;
  std::optional<Time> creationTimestamp;
  Labels labels;
  Labels annotations;

  std::string qualifiedName() const { return space.empty() ? name : space + "/" + name; }
};

struct Condition {
  std::string type;
  std::string status = "True";
  std::string reason;
  std::string message;
  std::optional<Time> lastTransitionTime;
  bool operator==(const Condition&) const = default;
};

}  // namespace giveway::api
