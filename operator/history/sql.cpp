#include "operator/history/sql.hpp"

#include <fcntl.h>
#include <soci/soci.h>
#include <unistd.h>

#include <filesystem>

// The backends' own headers bring those of SQLite and libpq, of which nothing is needed.
extern "C" const soci::backend_factory* factory_sqlite3();     // NOLINT(readability-identifier-naming)
extern "C" const soci::backend_factory* factory_postgresql();  // NOLINT(readability-identifier-naming)

namespace giveway::history {
namespace {

constexpr std::string_view kSqlite = "sqlite:";

std::string withPlaceholders(const std::string& query) {
  std::string text;
  for (int count = 0; const char letter : query)
    text += letter == '?' ? ":v" + std::to_string(++count) : std::string(1, letter);
  return text;
}

// SQLite would make it readable by all, and gives its other files the same mode.
void makePrivateFile(const std::filesystem::path& path) {
  if (path == ":memory:" || std::filesystem::exists(path)) return;
  std::filesystem::create_directories(std::filesystem::absolute(path).parent_path());
  const int file = ::open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
  if (file < 0) throw std::system_error(errno, std::generic_category(), "cannot make " + path.string());
  ::close(file);
}

// These come first, so that the URL's own win. Without them a server that falls silent holds a call for
// hours.
std::string withTimeouts(std::string url) {
  const std::string timeouts =
      "connect_timeout=5&keepalives_idle=10&keepalives_interval=5&tcp_user_timeout=20000";
  const std::size_t mark = url.find('?');
  return mark == std::string::npos ? url + "?" + timeouts : url.insert(mark + 1, timeouts + "&");
}

}  // namespace

void checkUrl(const std::string& url) {
  const bool isFile =
      url.starts_with(kSqlite) && url.size() > kSqlite.size() && url.find('"') == std::string::npos;
  if (!isFile && !url.starts_with("postgresql://") && !url.starts_with("postgres://"))
    throw InputError("write sqlite:PATH, with no quotation mark, or postgresql://USER@HOST/DATABASE");
}

Sql::Sql(const std::string& url) : isSqlite_(url.starts_with(kSqlite)) {
  if (!isSqlite_) {
    session_ = std::make_unique<soci::session>(*factory_postgresql(), withTimeouts(url));
    run("SET lock_timeout = 2000");
    run("SET idle_in_transaction_session_timeout = 30000");
    run("SET client_encoding = 'UTF8'");
    run("SET client_min_messages = 'error'");
    return;
  }
  const std::string path = url.substr(kSqlite.size());
  makePrivateFile(path);
  session_ = std::make_unique<soci::session>(*factory_sqlite3(), "db=\"" + path + "\" timeout=2");
  single("PRAGMA journal_mode = WAL");
  run("PRAGMA synchronous = FULL");
}

Sql::~Sql() = default;

void Sql::run(const std::string& statement, const Values& values) { forEach(statement, values, 0, {}); }

void Sql::forEach(const std::string& query, const Values& values, std::size_t columns,
                  const std::function<void(const Row&)>& onRow) {
  soci::statement statement(*session_);
  Row row(columns);
  for (std::string& cell : row) statement.exchange(soci::into(cell));
  for (const Value& value : values)
    std::visit([&](const auto& each) { statement.exchange(soci::use(each)); }, value);
  statement.alloc();
  statement.prepare(withPlaceholders(query), soci::details::st_one_time_query);
  statement.define_and_bind();
  for (bool hasRow = statement.execute(true); hasRow && columns > 0; hasRow = statement.fetch()) onRow(row);
}

std::optional<std::string> Sql::single(const std::string& query, const Values& values) {
  std::optional<std::string> cell;
  forEach(query, values, 1, [&](const Row& row) { cell = row.front(); });
  return cell;
}

// A failure leaves the transaction open, and closing the connection then takes it back.
void Sql::atomically(const std::function<void()>& work) {
  run(isSqlite_ ? "BEGIN IMMEDIATE" : "BEGIN");
  if (!isSqlite_) single("SELECT 1 FROM pg_advisory_xact_lock(1734964837)");
  work();
  run("COMMIT");
}

}  // namespace giveway::history
