// JSON for the resources. Errors are InputErrors that name the field.
#pragma once

#include <string>
#include <string_view>

#include <nlohmann/json_fwd.hpp>

#include "api/cluster.hpp"
#include "api/job.hpp"

namespace giveway::api {

// Ignore for stored objects, which may come from a later release. Refuse for a person's file, to catch typos.
enum class UnknownFields { Ignore, Refuse };

nlohmann::json parseJson(std::string_view text);

// For each kind, and Metadata.
template <class Object>
Object read(const nlohmann::json& object, UnknownFields unknown = UnknownFields::Ignore);

// For the types that json.cpp lists. Empty and false members are left out.
template <class Object>
std::string write(const Object& object);

// What the API server takes to create the object: no status.
template <class Object>
std::string manifestOf(const char* kind, const Object& object);

}  // namespace giveway::api
