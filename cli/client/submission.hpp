// Putting a job into the cluster, for good or only to hear its forecast.
#pragma once

#include <stop_token>
#include <string>

#include "api/inherited.hpp"
#include "cli/client/cluster.hpp"

namespace giveway::cli {

// Scripts are submitted again and again, so their jobs get a suffix. A manifest's name stands.
enum class Naming { WithSuffix, AsGiven };

// Returns the job once the operator has given it an id, or without one if the operator is away. Throws if the
// operator refuses it outright. Only the operator can read the inherited variables in the stored job.
api::Job submit(Cluster& cluster, api::Job job, const api::Variables& inherited, Naming naming,
                const std::stop_token& stop = {});
// What its submitter should know at once: that it has no id, or will not start as things are. Mostly empty.
std::string noticeOn(const api::Job& submitted);

api::Job awaitEnd(Cluster& cluster, const api::Job& job, const std::stop_token& stop = {});

// The job with what the operator says of it: a forecast, or the reason why it could not start. It exists,
// held, only during this call.
api::Job estimate(Cluster& cluster, api::Job job);

}  // namespace giveway::cli
