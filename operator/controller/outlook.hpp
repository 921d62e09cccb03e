// A waiting job's outlook changes whenever a job ahead of it ends. Commands get the latest from the
// operator's memory, so the stored one is renewed only once it is untrue or old.
#pragma once

#include "api/outlook.hpp"

namespace giveway::controller {

using api::Outlook;

inline constexpr Duration kLifeOfOutlook = std::chrono::minutes{10};
// A new operator goes by the stored promises. One that is kept as soon as this is not worth a write.
inline constexpr Duration kPatienceOfPromise = std::chrono::seconds{5};

// The start to show for a forecast. One of "now" lies a little ahead, and is renewed before it has passed.
Time publishedStart(Time start, const std::optional<api::Forecast>& recorded, Time now);
Time renewalOf(const api::JobStatus& recorded);  // kNever if it has no start

// Whether they differ in nothing but the outlook, and the recorded one has been overtaken only by better
// news.
bool staysTrue(const api::JobStatus& recorded, const api::JobStatus& latest, Time now);

}  // namespace giveway::controller
