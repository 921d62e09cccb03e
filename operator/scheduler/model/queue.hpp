// The waiting tasks. Each stands in a line, or has a plan.
#pragma once

#include <map>
#include <tuple>
#include <vector>

#include "operator/scheduler/model/job.hpp"

namespace giveway::scheduler {

// Tasks that nothing but age tells apart stand in one line, and only its head is ever tried.
using Line = TaskSet;
using LineKey = std::tuple<const Account*, const NodeGroup*, Duration, decltype(Shape{}.key()),
                           std::optional<Duration>, bool, bool, const Tier*, JobId>;
LineKey lineKeyOf(const Task& task);

inline const Task& headOf(const Line* line) { return **line->begin(); }

class Queue {
 public:
  std::vector<const Line*> linesAt(int priority) const;  // none is empty
  const std::vector<const Task*>& planned() const {
    return planned_;
  }  // in the order in which they got a plan
  std::size_t size() const { return inLine_ + planned_.size(); }

  void joinLine(Task& task);
  void leaveLine(Task& task);
  void addPlanned(const Task& task) { planned_.push_back(&task); }
  void removePlanned(const Task& task) { std::erase(planned_, &task); }
  void dropEmptyLines();  // until this is called, pointers to lines stay valid

 private:
  std::map<const Tier*, std::map<LineKey, Line>> lines_;
  std::vector<LineKey> emptied_;
  std::size_t inLine_ = 0;
  std::vector<const Task*> planned_;
};

}  // namespace giveway::scheduler
