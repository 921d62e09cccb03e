// What no status holds, for callers who show the job's logToken: its output, which the agents fetch, and the
// memory that it uses.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "operator/controller/context.hpp"

namespace giveway::controller {

class Fleet;
class Jobs;

struct LogQuery {
  std::string job;  // namespace/name
  std::string token;
  std::optional<int> index;
  int rank = 0;
  bool errors = false;
  std::int64_t offset = 0;
  int attempt = 0;
};

using LogReply = std::function<void(int httpStatus, std::string body)>;

class Logs {
 public:
  Logs(Context& context, const Jobs& jobs, Fleet& fleet) : context_(context), jobs_(jobs), fleet_(fleet) {}

  void read(const LogQuery& query, const LogReply& reply);
  void readMemory(const LogQuery& query, const LogReply& reply) const;
  void heard(const std::string& node, const api::LogPiece& piece);
  Time expire();  // returns when to call it again, on the steady clock

 private:
  struct Open {
    std::string node;
    Time deadline;
    LogReply reply;
  };

  const api::Job* jobOpenTo(const LogQuery& query) const;
  void ask(const api::Job& job, const LogQuery& query, int ordinal, const LogReply& reply);

  Context& context_;
  const Jobs& jobs_;
  Fleet& fleet_;
  std::map<std::int64_t, Open> open_;  // oldest first
  std::int64_t lastRequest_ = 0;
};

}  // namespace giveway::controller
