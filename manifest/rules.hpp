// The rules that the CRDs write in CEL, and that the scheduler counts on. Complaints are InputErrors that
// begin with the field's path.
#pragma once

#include <string>

#include "api/cluster.hpp"
#include "api/job.hpp"

namespace giveway::manifest {

inline void require(bool holds, const std::string& complaint) {
  if (!holds) throw InputError(complaint);
}

void check(const api::Job& job);
void check(const api::Tier& tier);
void check(const api::Account& account);
void check(const api::Reservation& reservation);
void check(const api::Pool& pool);
void checkCapacity(const Resources& capacity);
void checkUpdate(const api::JobSpec& before, const api::JobSpec& after);

}  // namespace giveway::manifest
