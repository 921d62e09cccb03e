// What a node can do beyond running processes. Its agent says so, and it gets no job that needs more.
#pragma once

#include <string>
#include <vector>

#include "api/job.hpp"

namespace giveway::api {

inline constexpr const char* kRunsImages = "RunsImages";    // it has Apptainer
inline constexpr const char* kLooksUpTags = "LooksUpTags";  // it has skopeo
inline constexpr const char* kRunsProlog = "RunsProlog";

inline std::vector<std::string> allAbilities() { return {kRunsImages, kLooksUpTags}; }

// Whether the name may stand for another image tomorrow.
inline bool hasMovingTag(const std::string& image) {
  return (image.starts_with("docker://") || image.starts_with("oras://")) && image.find('@') == image.npos;
}

inline std::vector<std::string> abilitiesNeededBy(const JobSpec& spec) {
  std::vector<std::string> needed;
  if (!spec.image.empty()) needed.emplace_back(kRunsImages);
  if (hasMovingTag(spec.image)) needed.emplace_back(kLooksUpTags);
  return needed;
}

}  // namespace giveway::api
