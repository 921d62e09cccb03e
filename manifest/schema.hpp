// What the API server would refuse, taken from the CRDs themselves. Types, unknown fields and rules that
// relate two fields are left to the caller. Complaints are InputErrors that begin with the field's path.
#pragma once

#include <string>

#include <nlohmann/json_fwd.hpp>

#include "api/metadata.hpp"

namespace giveway::manifest {

void checkNames(const api::Metadata& metadata);

// Fills in the defaults of the spec, and checks each of its fields.
void admitSpec(const std::string& kind, nlohmann::json& object);

// Both objects have been admitted.
void checkImmutableFields(const std::string& kind, const nlohmann::json& before, const nlohmann::json& after);

}  // namespace giveway::manifest
