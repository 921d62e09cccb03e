// What no status holds, for callers who show the job's logToken: its output, which the agents fetch, and the
// memory that it uses.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "api/calls.hpp"
#include "operator/controller/context.hpp"

namespace giveway::controller {

class Fleet;
class Jobs;

class Logs {
 public:
  Logs(Context& context, const Jobs& jobs, Fleet& fleet) : context_(context), jobs_(jobs), fleet_(fleet) {}

  void read(const api::ReadOutput& query, const Reply& reply);
  void readMemory(const api::ReadMemory& query, const Reply& reply) const;
  void heard(const std::string& node, const api::LogPiece& piece);
  Time expire();  // returns when to call it again, on the steady clock

 private:
  struct Open {
    std::string node;
    Time deadline;
    Reply reply;
    std::string space;
  };

  const api::Job* jobOpenTo(const std::string& name, const std::string& token) const;
  void read(const api::Job& job, const api::ReadOutput& query, const Reply& reply);
  void ask(const api::Job& job, const api::ReadOutput& query, int ordinal, const Reply& reply);

  Context& context_;
  const Jobs& jobs_;
  Fleet& fleet_;
  std::map<std::int64_t, Open> open_;  // oldest first
  std::int64_t lastRequest_ = 0;
  int lookUps_ = 0;
};

}  // namespace giveway::controller
