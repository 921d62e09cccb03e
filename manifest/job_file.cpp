#include "manifest/job_file.hpp"

#include "api/json.hpp"
#include "input/documents.hpp"
#include "input/file.hpp"

namespace giveway::manifest {

api::Job readJob(const std::string& path) {
  const std::string file = input::nameOf(path);
  const std::vector<input::Document> manifests = input::parseDocuments(input::readBytes(path), file);
  const auto has = [&](const char* field, const char* value) {
    return manifests.front().object.contains(field) && manifests.front().object[field] == value;
  };
  if (manifests.size() != 1 || !has("kind", "PreemptibleJob"))
    throw InputError(file + " must hold one PreemptibleJob and nothing else; kubectl apply takes the rest");
  if (!has("apiVersion", api::kApiVersion))
    throw InputError(manifests.front().locate(std::string("apiVersion must be ") + api::kApiVersion));
  try {
    return api::read<api::Job>(manifests.front().object, api::UnknownFields::Refuse);
  } catch (const InputError& error) {
    throw InputError(manifests.front().locate(error.what()));
  }
}

}  // namespace giveway::manifest
