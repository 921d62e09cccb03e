// Kubernetes Events. They are a courtesy: they wait behind statuses, and are dropped if too many pile up.
#pragma once

#include <deque>
#include <set>
#include <string>

#include "operator/ports.hpp"

namespace giveway::controller {

enum class Severity { Normal, Warning };

class Events {
 public:
  Events(Store& store, const Clock& clock) : store_(store), clock_(clock) {}

  // At most one Event for each object and reason is queued, so that a large array cannot flood the API
  // server.
  void emit(const char* kind, const api::Metadata& about, Severity severity, const std::string& reason,
            const std::string& message);
  void flush();

 private:
  struct Waiting {
    std::string topic;
    Request request;
  };

  Store& store_;
  const Clock& clock_;
  std::deque<Waiting> waiting_;
  std::set<std::string> topics_;
  std::uint64_t serial_ = 0;
  bool busy_ = false;
};

}  // namespace giveway::controller
