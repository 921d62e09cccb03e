#include "operator/controller/outlook.hpp"

namespace giveway::controller {
namespace {

constexpr Duration kForecastLead = std::chrono::seconds{8};
constexpr Duration kRenewalMargin = std::chrono::seconds{2};
constexpr Duration kSlipWorthWriting = std::chrono::minutes{1};  // each start ahead puts it off a little

std::optional<Time> startIn(const api::JobStatus& status) {
  return status.forecast ? status.forecast->startTime : std::nullopt;
}

}  // namespace

Time publishedStart(Time start, const std::optional<api::Forecast>& recorded, Time now) {
  if (start > now + kRenewalMargin) return std::chrono::ceil<std::chrono::seconds>(start);
  const Time standing = recorded ? recorded->startTime.value_or(now) : now;
  const bool stillGood = standing > now + kRenewalMargin && standing <= now + kForecastLead;
  return stillGood ? standing : std::chrono::floor<std::chrono::seconds>(now + kForecastLead);
}

Time renewalOf(const api::JobStatus& recorded) {
  return startIn(recorded) ? *startIn(recorded) - kRenewalMargin : kNever;
}

bool staysTrue(const api::JobStatus& recorded, const api::JobStatus& latest, Time now) {
  if (!waitsForItsTurn(recorded) || !waitsForItsTurn(latest) || renewalOf(recorded) <= now) return false;
  // A job that has dropped out of the forecasts is too far back for its old start.
  if (startIn(recorded) && startIn(latest).value_or(kNever) > *startIn(recorded) + kSlipWorthWriting)
    return false;
  api::JobStatus rest = latest;
  Outlook::of(recorded).applyTo(rest);
  rest.summary.conditions = recorded.summary.conditions;
  return rest == recorded;
}

}  // namespace giveway::controller
