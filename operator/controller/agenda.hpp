// At most one due time for each object.
#pragma once

#include <map>
#include <set>
#include <string>

#include "api/units.hpp"

namespace giveway::controller {

class Agenda {
 public:
  void set(const std::string& uid, Time time) {  // kNever takes it off
    if (const auto known = times_.extract(uid)) order_.erase({known.mapped(), uid});
    if (time == kNever) return;
    times_[uid] = time;
    order_.emplace(time, uid);
  }

  Time next() const { return order_.empty() ? kNever : order_.begin()->first; }

  std::string takeNext() {
    std::string uid = order_.begin()->second;
    set(uid, kNever);
    return uid;
  }

 private:
  std::map<std::string, Time> times_;
  std::set<std::pair<Time, std::string>> order_;
};

}  // namespace giveway::controller
