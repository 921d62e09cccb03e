// The history by itself, in SQLite's memory.
#include <gmock/gmock.h>

#include "operator/history/book.hpp"
#include "operator/history/schema.hpp"
#include "tests/unit/builders.hpp"

namespace giveway::test {
namespace {

using api::Certainty;
using api::Phase;

struct History : testing::Test {
  // Two CPUs from second 100, after a wait of 40.
  static api::Attempt begun(int id = 1) {
    return {.jobUid = "uid" + std::to_string(id),
            .attempt = 1,
            .jobId = JobId{id},
            .resources = {2},
            .submitted = moment(60),
            .eligible = moment(60),
            .start = moment(100),
            .phase = Phase::Running};
  }

  static api::Attempt inPhase(Phase phase, int since) {
    api::Attempt news = begun();
    news.task = {.phase = news.phase = phase, .since = moment(since)};
    return news;
  }

  static api::Attempt ended(Phase phase, Certainty certainty, int ranFor, int id = 1) {
    api::Attempt news = begun(id);
    std::tie(news.phase, news.certainty, news.end) = std::tuple(phase, certainty, moment(200));
    news.uses = {
        {.node = "n1", .cpus = 2, .ranFor = secs(ranFor), .isGuess = certainty == Certainty::Guessed}};
    return news;
  }

  api::Sum between(int from, int until) {
    const api::View view = book.answer(api::SumUse{{moment(from), moment(until)}}, moment(150));
    return view.sums.empty() ? api::Sum{} : view.sums.front();
  }

  history::Book book{"sqlite::memory:"};
};

TEST_F(History, NewsInAnyOrderAndTwiceMakesOneRecordWithTheVerdict) {
  const std::vector news{inPhase(Phase::Running, 100), ended(Phase::Failed, Certainty::Guessed, 100),
                         ended(Phase::Succeeded, Certainty::Reported, 90),
                         ended(Phase::Cancelled, Certainty::Judged, 90)};
  std::vector<std::size_t> order{0, 1, 2, 3};
  do {
    history::Book fresh{"sqlite::memory:"};
    for (int round = 0; round < 2; ++round) {
      for (const std::size_t next : order) fresh.write({news[next]}, {});
    }
    const std::vector<api::Attempt> records = fresh.answer(api::ListRecords{}).attempts;
    ASSERT_EQ(records.size(), 1U);
    EXPECT_EQ(records[0].phase, Phase::Cancelled);
    EXPECT_EQ(records[0].heldCpuSeconds({}), 180);
  } while (std::ranges::next_permutation(order).found);
}

TEST_F(History, APeriodHasOnlyTheTimeThatRanWithinIt) {
  book.write({inPhase(Phase::Running, 100), inPhase(Phase::Suspended, 110), inPhase(Phase::Running, 140)},
             {});
  EXPECT_DOUBLE_EQ(between(0, 1000).cpuSeconds, 40);
  book.write({ended(Phase::Succeeded, Certainty::Judged, 70)}, {});
  EXPECT_DOUBLE_EQ(between(0, 120).cpuSeconds, 20);
  EXPECT_DOUBLE_EQ(between(120, 130).cpuSeconds, 0);
  EXPECT_DOUBLE_EQ(between(130, 150).cpuSeconds, 20);
  EXPECT_DOUBLE_EQ(between(150, 1000).cpuSeconds, 100);
  EXPECT_EQ(between(0, 100).starts, 0);
  EXPECT_EQ(between(100, 101).waitSeconds, 40);
}

TEST_F(History, PagesHaveEachRecordOnceThoughAllEndedTogether) {
  std::vector<history::Entry> entries;
  for (int id = 1; id <= 1200; ++id) entries.emplace_back(ended(Phase::Succeeded, Certainty::Judged, 1, id));
  book.write(entries, {});
  std::multiset<JobId> ids;
  api::ListRecords call;
  do {
    const api::View page = book.answer(call);
    for (const api::Attempt& record : page.attempts) ids.insert(record.jobId);
    call.after = page.more;
  } while (!call.after.empty());
  EXPECT_EQ(ids.size(), 1200U);
  EXPECT_EQ(std::ranges::adjacent_find(ids), ids.end());
}

TEST_F(History, ALaterReleasesSchemaIsLeftAlone) {
  history::setFact(book.sql(), "version", "99");
  EXPECT_THAT([&] { history::migrate(book.sql()); },
              testing::ThrowsMessage<std::runtime_error>(testing::HasSubstr("a later release")));
  EXPECT_EQ(history::factNamed(book.sql(), "version"), "99");
}

}  // namespace
}  // namespace giveway::test
