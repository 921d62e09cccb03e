// Brings a job's status up to what the history or a node says has happened since it was stored.
#pragma once

#include "api/records.hpp"

namespace giveway::controller {

// None of it is news, it is as a crash can leave it, or etcd had stored it once.
enum class Lag { None, OfCrash, OfRestore };

// With `hasGoneBack`, it also takes a later state of the very attempt that the status has.
Lag catchUp(api::Job& job, std::vector<api::Attempt> attempts, bool hasGoneBack);

}  // namespace giveway::controller
