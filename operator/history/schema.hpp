// The tables. A record is its JSON; the other columns repeat what queries choose and add up by.
#pragma once

#include "api/records.hpp"
#include "operator/history/sql.hpp"

namespace giveway::history {

void migrate(Sql& sql);  // throws if a later release has written it

enum State : std::int64_t { kOpen, kRequeued, kFinal };
inline constexpr std::int64_t kNoIndex = -1;
inline constexpr std::int64_t kGroupIndex = -2;

std::optional<std::string> factNamed(Sql& sql, const std::string& name);
void setFact(Sql& sql, const std::string& name, const std::string& value);
api::Witness witnessIn(Sql& sql);
void raiseWitness(Sql& sql, const api::Witness& witness);

}  // namespace giveway::history
