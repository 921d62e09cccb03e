#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <sstream>

#include "api/json.hpp"
#include "operator/history/book.hpp"
#include "operator/history/schema.hpp"

namespace giveway::history {
namespace {

constexpr std::size_t kMostOnPage = 500;
constexpr std::size_t kLargestPage = 1 << 20;
constexpr int kMostStepsShown = 10'000;  // of one attempt

template <class Object>
Object objectIn(const std::string& text) {
  return api::read<Object>(api::parseJson(text));
}

// A query whose pages follow the columns of one index.
class Search {
 public:
  Search(const char* table, std::vector<std::string> order, bool isFalling)
      : table_(table), order_(std::move(order)), isFalling_(isFalling) {}

  void where(const std::string& condition, const Values& values) {
    conditions_ += " AND " + condition;
    values_.insert(values_.end(), values.begin(), values.end());
  }

  // `take` returns how many bytes it has added beside the record. Returns where the next page begins.
  std::string page(Sql& sql, const std::string& after,
                   const std::function<std::size_t(const std::string&)>& take) {
    if (!after.empty()) goOnAfter(after);
    std::vector<Row> rows;
    sql.forEach(
        fmt::format("SELECT {}, record FROM {} WHERE 1 = 1{} ORDER BY {}{} LIMIT {}", fmt::join(order_, ", "),
                    table_, conditions_, fmt::join(order_, isFalling_ ? " DESC, " : ", "),
                    isFalling_ ? " DESC" : "", kMostOnPage + 1),
        values_, order_.size() + 1, [&](const Row& row) { rows.push_back(row); });
    std::size_t bytes = 0;
    for (std::size_t count = 0; count < rows.size(); ++count) {
      if (count == kMostOnPage || bytes >= kLargestPage)
        return fmt::format("{}", fmt::join(rows[count - 1].begin(), rows[count - 1].end() - 1, " "));
      bytes += rows[count].back().size() + take(rows[count].back());
    }
    return "";
  }

 private:
  void goOnAfter(const std::string& after) {
    std::istringstream text(after);
    Values last;
    for (std::int64_t value = 0; text >> value;) last.emplace_back(value);
    if (last.size() != order_.size()) throw InputError("that is no place in the history");
    where(fmt::format("({}) {} ({})", fmt::join(order_, ", "), isFalling_ ? "<" : ">",
                      fmt::join(std::vector(last.size(), '?'), ", ")),
          last);
  }

  const char* table_;
  std::vector<std::string> order_;
  bool isFalling_;
  std::string conditions_;
  Values values_;
};

Search searchFor(Sql& sql, const api::ListRecords& call) {
  if (!call.id) return {"attempts", {"end_ms", "task_id", "attempt"}, true};
  const std::int64_t id = number(*call.id);
  const bool isWhole =
      !call.index && sql.single("SELECT job_id FROM attempts WHERE job_id = ? LIMIT 1", {id});
  // The sums keep SQLite from walking a whole array for the sake of the order.
  Search search("attempts", {isWhole ? "task_id" : "task_id + 0", "attempt"}, false);
  if (call.index) {
    search.where("job_id = ? AND task_index IN (?, ?)", {id, *call.index, kGroupIndex});
  } else {
    search.where(isWhole ? "job_id = ?" : "task_id = ?", {id});
  }
  return search;
}

}  // namespace

api::View Book::answer(const api::ListRecords& call) {
  Search search = searchFor(sql_, call);
  if (!call.space.empty()) search.where(call.id ? "namespace || '' = ?" : "namespace = ?", {call.space});
  if (call.from > Time{}) search.where(call.id ? "end_ms + 0 >= ?" : "end_ms >= ?", {millisOf(call.from)});
  if (call.until) search.where("submit_ms <= ?", {millisOf(*call.until)});
  api::View view;
  view.more = search.page(sql_, call.after, [&](const std::string& text) {
    api::Attempt& record = view.attempts.emplace_back(objectIn<api::Attempt>(text));
    std::size_t bytes = 0;
    if (!call.steps || !record.start) return bytes;
    sql_.forEach(
        "SELECT record FROM steps WHERE job_uid = ? AND ordinal = ? AND attempt = ? ORDER BY restores, "
        "node_rank, step LIMIT ?",
        {record.jobUid, record.ordinal, record.attempt, kMostStepsShown}, 1, [&](const Row& row) {
          bytes += row[0].size();
          record.steps.push_back(objectIn<api::Step>(row[0]));
        });
    return bytes;
  });
  return view;
}

api::View Book::answer(const api::ListEnded& call) {
  const bool isNarrow = call.id || !call.name.empty();
  Search search("jobs", {isNarrow ? "end_ms + 0" : "end_ms", "job_id"}, true);
  if (!call.space.empty()) search.where(isNarrow ? "namespace || '' = ?" : "namespace = ?", {call.space});
  if (call.id)
    search.where("job_id = (SELECT max(job_id) FROM jobs WHERE job_id <= ?) AND last_id >= ?",
                 {number(*call.id), number(*call.id)});
  if (!call.name.empty()) {
    search.where(
        "job_uid IN (SELECT job_uid FROM jobs WHERE namespace = ? AND name = ? UNION "
        "SELECT job_uid FROM jobs WHERE namespace = ? AND display_name = ?)",
        {call.space, call.name, call.space, call.name});
  }
  if (call.from > Time{}) search.where("end_ms >= ?", {millisOf(call.from)});
  api::View view;
  view.more = search.page(sql_, call.after, [&](const std::string& text) {
    view.jobs.push_back(objectIn<api::Job>(text));
    return 0;
  });
  return view;
}

Recollection Book::recall(std::int64_t mark, const std::set<std::string>& unfinishedJobs) {
  Recollection found{witnessIn(sql_)};
  for (const char* query : {"SELECT coalesce(max(task_id), 0) FROM attempts",
                            "SELECT last_id FROM jobs ORDER BY job_id DESC LIMIT 1"})
    found.witness.idLimit =
        std::max<std::int64_t>(found.witness.idLimit, std::stoll(sql_.single(query).value_or("0")) + 1);
  sql_.forEach("SELECT record FROM attempts WHERE end_ms = ?", {millisOf(kNever)}, 1,
               [&](const Row& row) { found.attempts.push_back(objectIn<api::Attempt>(row[0])); });
  sql_.forEach("SELECT record FROM accounts", {}, 1,
               [&](const Row& row) { found.accounts.push_back(objectIn<api::Account>(row[0])); });
  if (unfinishedJobs.empty()) return found;
  sql_.forEach("SELECT job_uid, record FROM attempts WHERE mark >= ? AND state <> 0 AND attempt > 0", {mark},
               2, [&](const Row& row) {
                 if (unfinishedJobs.contains(row[0]))
                   found.attempts.push_back(objectIn<api::Attempt>(row[1]));
               });
  sql_.forEach("SELECT job_uid, record FROM jobs WHERE mark >= ?", {mark}, 2, [&](const Row& row) {
    if (unfinishedJobs.contains(row[0])) found.jobs.push_back(objectIn<api::Job>(row[1]));
  });
  return found;
}

}  // namespace giveway::history
