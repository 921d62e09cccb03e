// Takes a job into the model, with whatever its stored status records. That is how a new operator goes on
// from an old one.
#pragma once

#include "operator/scheduler/model/model.hpp"

namespace giveway::scheduler {

// Throws InputError if the status is broken, and then changes nothing.
void addJob(Model& model, const api::Job& object);

// Takes up the claims and the promise that the status records. The job must have been admitted.
void restorePlans(Model& model, const Job& job);

}  // namespace giveway::scheduler
