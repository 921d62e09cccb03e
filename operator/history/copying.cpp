// The history in a backup. A row is a JSON list: the schema's version, its table, and its cells as text.
#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "api/json.hpp"
#include "operator/history/book.hpp"
#include "operator/history/schema.hpp"

namespace giveway::history {
namespace {

constexpr std::size_t kMostRowsCopied = 1000;
constexpr std::size_t kMostBytesCopied = 1 << 20;

struct CopiedTable {
  std::string name;
  std::size_t columns;
  Row key;  // its first columns
};

const std::vector<CopiedTable> kCopiedTables{
    {"facts", 2, {"name"}},
    {"attempts", 23, {"job_uid", "ordinal", "attempt"}},
    {"steps", 8, {"job_uid", "ordinal", "attempt", "restores", "node_rank", "step"}},
    {"jobs", 9, {"job_uid"}},
    {"accounts", 2, {"account_uid"}},
    {"corrections", 6, {"account_uid", "name"}}};

std::string placesFor(std::size_t count) {
  return fmt::format("{}", fmt::join(std::vector(count, '?'), ", "));
}

Row cellsIn(const std::string& text) {
  const nlohmann::json list = api::parseJson(text);
  if (!list.is_array() || list.size() < 2 || !std::ranges::all_of(list, &nlohmann::json::is_string))
    throw InputError("that is no row of a history");
  return list.get<Row>();
}

std::vector<CopiedTable>::const_iterator tableNamed(const std::string& name) {
  const auto table = std::ranges::find(kCopiedTables, name, &CopiedTable::name);
  if (table == kCopiedTables.end()) throw InputError("the history has no table " + name);
  return table;
}

void takeFact(Sql& sql, const std::string& name, const std::string& fact) {
  const std::optional<std::string> known = factNamed(sql, name);
  const bool isNumber = name != "installation";
  if (isNumber &&
      (fact.empty() || fact.size() > 18 || fact.find_first_not_of("0123456789") != std::string::npos))
    throw InputError("the history's " + name + " is no number");
  if (name != "version" && (!known || (isNumber && std::stoll(*known) < std::stoll(fact))))
    setFact(sql, name, fact);
}

}  // namespace

api::View Book::answer(const api::ExportHistory& call) {
  const std::string version = factNamed(sql_, "version").value();
  const Row place = call.after.empty() ? Row{version, kCopiedTables.front().name} : cellsIn(call.after);
  const auto table = tableNamed(place[1]);
  const Values last(place.begin() + 2, place.end());
  if (!last.empty() && last.size() != table->key.size()) throw InputError("that is no place in the history");
  const std::string key = fmt::format("{}", fmt::join(table->key, ", "));
  api::View view;
  std::size_t bytes = 0;
  sql_.forEach(fmt::format("SELECT * FROM {} {} ORDER BY {} LIMIT {}", table->name,
                           last.empty() ? "" : fmt::format("WHERE ({}) > ({})", key, placesFor(last.size())),
                           key, kMostRowsCopied),
               last, table->columns, [&](const Row& row) {
                 if (bytes >= kMostBytesCopied) return;
                 Row cells{version, table->name};
                 cells.insert(cells.end(), row.begin(), row.end());
                 bytes += view.rows.emplace_back(nlohmann::json(cells).dump()).size();
                 cells.resize(2 + table->key.size());
                 view.more = nlohmann::json(cells).dump();
               });
  if (view.rows.empty() && table + 1 != kCopiedTables.end())
    view.more = nlohmann::json(Row{version, table[1].name}).dump();
  return view;
}

// What the history has already is newer, and stays.
api::View Book::answer(const api::ImportHistory& call) {
  sql_.atomically([&] {
    const std::string version = factNamed(sql_, "version").value();
    for (const std::string& text : call.rows) {
      const Row cells = cellsIn(text);
      if (cells[0] != version)
        throw InputError("its history has the version " + cells[0] + ", and this operator's has " + version);
      const auto table = tableNamed(cells[1]);
      if (cells.size() != 2 + table->columns) throw InputError("that is no row of " + table->name);
      if (table->name == "facts") {
        takeFact(sql_, cells[2], cells[3]);
        continue;
      }
      sql_.run(fmt::format("INSERT INTO {} VALUES ({}) ON CONFLICT DO NOTHING", table->name,
                           placesFor(table->columns)),
               {cells.begin() + 2, cells.end()});
    }
  });
  return {};
}

}  // namespace giveway::history
