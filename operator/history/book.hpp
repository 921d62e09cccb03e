// The history: what has happened, in a database. Calls block, and throw std::runtime_error; after that, make
// a new Book.
#pragma once

#include <set>

#include "api/calls.hpp"
#include "api/protocol.hpp"
#include "operator/history/sql.hpp"

namespace giveway::history {

// A task has ended, or lost its dump, while it had no processes.
struct TaskEnd {
  api::Attempt attempt;
};

// A job has ended, or was deleted and counts as cancelled. Each of its tasks gets a last record.
struct JobEnd {
  api::Job job;
  api::Certainty certainty = api::Certainty::Judged;
  std::string pool;
  double usageFactor = 1;
};

// Any entry may be written twice. An Attempt is merged into the record that has its key.
using Entry = std::variant<api::Attempt, TaskEnd, JobEnd, api::ReportedSteps, api::Account>;

// What an operator asks before it decides anything.
struct Recollection {
  api::Witness witness;
  std::vector<api::Attempt> attempts;  // all that are open, and those of the given jobs since the mark
  std::vector<api::Job> jobs;          // likewise
  std::vector<api::Account> accounts;  // a UID and a status each
};

class Book {
 public:
  explicit Book(const std::string& url);  // it brings the schema up to date

  void write(const std::vector<Entry>& entries, const api::Witness& witness);
  Recollection recall(std::int64_t mark, const std::set<std::string>& unfinishedJobs);

  api::View answer(const api::ListRecords& call);
  api::View answer(const api::ListEnded& call);
  api::View answer(const api::SumUse& call, Time now);
  api::View answer(const api::ExportHistory& call);
  api::View answer(const api::ImportHistory& call);

  Sql& sql() { return sql_; }

 private:
  Sql sql_;
};

}  // namespace giveway::history
