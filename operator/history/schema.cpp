#include "operator/history/schema.hpp"

#include <fmt/format.h>

namespace giveway::history {
namespace {

// Each brings the schema to the next version. One that has been released never changes.
const std::vector<std::vector<const char*>> kMigrations{{
    // Times are milliseconds since 1970. end_ms is 2^60 while an attempt is open, and start_ms if it has
    // none.
    R"(CREATE TABLE attempts (
         job_uid TEXT NOT NULL, ordinal BIGINT NOT NULL, attempt BIGINT NOT NULL,
         job_id BIGINT NOT NULL, task_id BIGINT NOT NULL, task_index BIGINT NOT NULL, state BIGINT NOT NULL,
         namespace TEXT NOT NULL, login TEXT NOT NULL, account TEXT NOT NULL, tier TEXT NOT NULL, pool TEXT NOT NULL,
         submit_ms BIGINT NOT NULL, start_ms BIGINT NOT NULL, end_ms BIGINT NOT NULL, wait_ms BIGINT NOT NULL,
         cpu_seconds DOUBLE PRECISION NOT NULL, gpu_seconds DOUBLE PRECISION NOT NULL,
         usage_factor DOUBLE PRECISION NOT NULL, preempted BIGINT NOT NULL, paused BIGINT NOT NULL,
         mark BIGINT NOT NULL, record TEXT NOT NULL, PRIMARY KEY (job_uid, ordinal, attempt)))",
    "CREATE INDEX attempts_by_job ON attempts (job_id, task_id, attempt)",
    "CREATE INDEX attempts_by_index ON attempts (job_id, task_index)",
    "CREATE INDEX attempts_by_task ON attempts (task_id)",
    // It has all that a report adds up, so that one reads no record.
    R"(CREATE INDEX attempts_by_end ON attempts (
         end_ms, task_id, attempt, submit_ms, start_ms, wait_ms, account, login, namespace, pool, tier,
         cpu_seconds, gpu_seconds, usage_factor, preempted, paused, state))",
    "CREATE INDEX attempts_by_user ON attempts (namespace, end_ms, task_id, attempt)",
    "CREATE INDEX attempts_by_mark ON attempts (mark)",
    R"(CREATE TABLE steps (
         job_uid TEXT NOT NULL, ordinal BIGINT NOT NULL, attempt BIGINT NOT NULL, restores BIGINT NOT NULL,
         node_rank BIGINT NOT NULL, step BIGINT NOT NULL, has_ended BIGINT NOT NULL, record TEXT NOT NULL,
         PRIMARY KEY (job_uid, ordinal, attempt, restores, node_rank, step)))",
    R"(CREATE TABLE jobs (
         job_uid TEXT NOT NULL PRIMARY KEY, job_id BIGINT NOT NULL, last_id BIGINT NOT NULL, namespace TEXT NOT NULL,
         name TEXT NOT NULL, display_name TEXT NOT NULL, end_ms BIGINT NOT NULL, mark BIGINT NOT NULL,
         record TEXT NOT NULL))",
    "CREATE INDEX jobs_by_id ON jobs (job_id)",
    "CREATE INDEX jobs_by_end ON jobs (end_ms, job_id)",
    "CREATE INDEX jobs_by_user ON jobs (namespace, end_ms, job_id)",
    "CREATE INDEX jobs_by_name ON jobs (namespace, name)",
    "CREATE INDEX jobs_by_display_name ON jobs (namespace, display_name)",
    "CREATE INDEX jobs_by_mark ON jobs (mark)",
    "CREATE TABLE accounts (account_uid TEXT NOT NULL PRIMARY KEY, record TEXT NOT NULL)",
    R"(CREATE TABLE corrections (
         account_uid TEXT NOT NULL, name TEXT NOT NULL, account TEXT NOT NULL, time_ms BIGINT NOT NULL,
         cpu_seconds DOUBLE PRECISION NOT NULL, reason TEXT NOT NULL, PRIMARY KEY (account_uid, name)))",
}};

std::int64_t numberNamed(Sql& sql, const std::string& name) {
  return std::stoll(factNamed(sql, name).value_or("0"));
}

}  // namespace

void migrate(Sql& sql) {
  sql.run("CREATE TABLE IF NOT EXISTS facts (name TEXT NOT NULL PRIMARY KEY, fact TEXT NOT NULL)");
  const std::int64_t latest = std::ssize(kMigrations);
  if (numberNamed(sql, "version") == latest) return;
  sql.atomically([&] {
    const std::int64_t version = numberNamed(sql, "version");
    if (version > latest) {
      throw std::runtime_error(
          fmt::format("a later release has written it: its schema has the version {}, and this one knows {}",
                      version, latest));
    }
    for (auto migration = kMigrations.begin() + version; migration != kMigrations.end(); ++migration) {
      for (const char* statement : *migration) sql.run(statement);
    }
    setFact(sql, "version", std::to_string(latest));
  });
}

std::optional<std::string> factNamed(Sql& sql, const std::string& name) {
  return sql.single("SELECT fact FROM facts WHERE name = ?", {name});
}

void setFact(Sql& sql, const std::string& name, const std::string& value) {
  sql.run("INSERT INTO facts VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET fact = excluded.fact",
          {name, value});
}

api::Witness witnessIn(Sql& sql) {
  return {factNamed(sql, "installation").value_or(""), numberNamed(sql, "mark"), numberNamed(sql, "idLimit")};
}

void raiseWitness(Sql& sql, const api::Witness& witness) {
  const api::Witness stored = witnessIn(sql);
  if (stored.installation != witness.installation) setFact(sql, "installation", witness.installation);
  if (stored.mark < witness.mark) setFact(sql, "mark", std::to_string(witness.mark));
  if (stored.idLimit < witness.idLimit) setFact(sql, "idLimit", std::to_string(witness.idLimit));
}

}  // namespace giveway::history
