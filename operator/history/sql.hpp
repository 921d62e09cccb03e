// A connection to SQLite or PostgreSQL. Values are always bound, and failures are std::runtime_errors.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "api/units.hpp"

namespace soci {
class session;
}

namespace giveway::history {

using Value = std::variant<std::int64_t, double, std::string>;
using Values = std::vector<Value>;
using Row = std::vector<std::string>;

inline std::int64_t millisOf(Time time) { return time.time_since_epoch().count(); }
inline Time timeIn(const std::string& cell) { return Time{Duration{std::stoll(cell)}}; }

void checkUrl(const std::string& url);  // throws InputError

class Sql {
 public:
  explicit Sql(const std::string& url);
  ~Sql();

  // Each ? stands for a value.
  void run(const std::string& statement, const Values& values = {});
  void forEach(const std::string& query, const Values& values, std::size_t columns,
               const std::function<void(const Row&)>& onRow);
  std::optional<std::string> single(const std::string& query, const Values& values = {});

  void atomically(const std::function<void()>& work);  // and after every other that writes

 private:
  std::unique_ptr<soci::session> session_;
  bool isSqlite_;
};

}  // namespace giveway::history
