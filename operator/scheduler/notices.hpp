// What an administrator should know about the cluster-wide objects: parts of a spec that cannot take effect.
#pragma once

#include "operator/scheduler/state.hpp"

namespace giveway::scheduler {

// Works out whom each tier really preempts, and which account each namespace belongs to.
void linkTiers(State& state);
void linkAccounts(State& state);

// Each is empty if all is well.
std::string tierNotice(const State& state, const Tier& tier);
std::string membershipNotice(const State& state, const Account& account);
std::string floorsNotice(const State& state);
api::ReservationStatus reservationStatus(const State& state, const std::string& name);

}  // namespace giveway::scheduler
