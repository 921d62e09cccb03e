// What an administrator should know about the cluster-wide objects: parts of a spec that cannot take effect.
#pragma once

#include <string>

#include "operator/scheduler/model/model.hpp"

namespace giveway::scheduler {

// Each is empty if all is well.
std::string tierNotice(const Model& model, const Tier& tier);
std::string membershipNotice(const Model& model, const Account& account);
std::string floorsNotice(const Model& model);
std::string parentNotice(const Model& model, const Account& account);
api::PoolStatus poolStatus(const Model& model, const std::string& name);
api::ReservationStatus reservationStatus(const Model& model, const std::string& name);

}  // namespace giveway::scheduler
