// How far a job's user may raise its time limit once it has started.
#pragma once

#include <optional>

#include "operator/scheduler/model/model.hpp"

namespace giveway::scheduler {

struct Extension {
  Duration most{};
  Cause bound;
};

std::optional<Extension> extensionOf(const Model& model, const Job& job);

}  // namespace giveway::scheduler
