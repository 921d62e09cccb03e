#include "operator/people/archive.hpp"

namespace giveway::controller {
namespace {

using Lane = Database::Lane;

constexpr int kMostReadsAtOnce = 32;  // of one user
constexpr int kMostReportsAtOnce = 2;

// It names what is shown, so that a new field is private until someone decides otherwise.
api::Attempt publicPartOf(const api::Attempt& whole) {
  api::Attempt shown{
      .jobUid = whole.jobUid,
      .ordinal = whole.ordinal,
      .attempt = whole.attempt,
      .jobId = whole.jobId,
      .index = whole.index,
      .group = whole.group,
      .space = whole.space,
      .name = whole.name,
      .user = whole.user,
      .owner = {.account = whole.owner.account, .uid = whole.owner.uid, .gid = whole.owner.gid},
      .tier = whole.tier,
      .pool = whole.pool,
      .usageFactor = whole.usageFactor,
      .isScript = whole.isScript,
      .isInteractive = whole.isInteractive,
      .resources = whole.resources,
      .nodes = whole.nodes,
      .nodeCount = whole.nodeCount,
      .tasks = whole.tasks,
      .timeLimit = whole.timeLimit,
      .submitted = whole.submitted,
      .eligible = whole.eligible,
      .start = whole.start,
      .end = whole.end,
      .pauses = whole.pauses,
      .earlierPauses = whole.earlierPauses,
      .phase = whole.phase,
      .reason = whole.reason,
      .exitCode = whole.exitCode,
      .certainty = whole.certainty,
      .uses = whole.uses,
      .steps = whole.steps};
  for (api::Step& step : shown.steps) step.name.clear();  // it is part of the script
  return shown;
}

void requireAdministrator(const Caller& caller) {
  if (!caller.isAdministrator)
    throw Refusal(api::status::kForbidden, "that takes an administrator's kubeconfig");
}

}  // namespace

void Archive::ask(const Caller& caller, Lane lane, const std::function<api::View(history::Book&)>& question,
                  const std::function<void(api::View&)>& censor, const Reply& reply) {
  const std::pair key(lane, caller.isProven ? caller.user.space : "?");  // anyone can claim a namespace
  if (underWay_[key] >= (lane == Lane::Reads ? kMostReadsAtOnce : kMostReportsAtOnce))
    throw Refusal(api::status::kTooMany,
                  "the history has too many of your questions; run fewer commands at once");
  ++underWay_[key];
  const auto view = std::make_shared<api::View>();
  context_.chronicle.read(
      lane, [view, question](history::Book& book) { *view = question(book); },
      [=, this](const std::optional<Database::Failure>& failure) {
        if (--underWay_[key] == 0) underWay_.erase(key);
        if (failure && failure->isAskersFault) return reply(api::status::kInvalid, failure->words);
        // The database's own words may name its address and its login.
        if (failure)
          return reply(api::status::kNoHistory,
                       "the history does not answer" + (caller.isAdministrator ? ": " + failure->words : ""));
        censor(*view);
        view->cluster = context_.settings.clusterName;
        if (!context_.chronicle.trouble().empty())
          view->notice = "the history takes no records just now, so the latest are missing";
        reply(api::status::kDone, api::encode(*view));
      });
}

void Archive::answer(const Caller& caller, const api::ListRecords& call, const Reply& reply) {
  if (!views_.mayChooseBy(caller, call.space)) return reply(api::status::kDone, "{}");
  const auto censor = [this, caller, isChosen = !call.space.empty()](api::View& view) {
    const auto isHidden = [&](const api::Attempt& attempt) {
      return !views_.showsNames(caller, attempt.space, attempt.owner.account);
    };
    if (isChosen) std::erase_if(view.attempts, isHidden);
    for (api::Attempt& attempt : view.attempts) {
      attempt.task.reset();
      if (!caller.owns(attempt.space)) attempt = publicPartOf(attempt);
      if (!isHidden(attempt)) continue;
      attempt.owner = {.account = api::kHidden};
      attempt.space = attempt.name = attempt.user = api::kHidden;
    }
  };
  ask(caller, Lane::Reads, [call](history::Book& book) { return book.answer(call); }, censor, reply);
}

void Archive::answer(const Caller& caller, const api::ListEnded& call, const Reply& reply) {
  if (!views_.mayChooseBy(caller, call.space)) return reply(api::status::kDone, "{}");
  const auto censor = [this, caller, isChosen = !call.space.empty()](api::View& view) {
    std::erase_if(view.jobs, [&](const api::Job& job) {
      return isChosen && !views_.showsNames(caller, job.metadata.space, job.account());
    });
    for (api::Job& job : view.jobs) job = views_.censored(caller, job);
  };
  ask(caller, Lane::Reads, [call](history::Book& book) { return book.answer(call); }, censor, reply);
}

void Archive::answer(const Caller& caller, const api::SumUse& call, const Reply& reply) {
  const auto censor = [this, caller](api::View& view) {
    std::map<std::pair<std::string, std::string>, api::Sum> hidden;
    std::erase_if(view.sums, [&](const api::Sum& sum) {
      if (views_.showsNames(caller, sum.space, sum.account)) return false;
      hidden
          .try_emplace({sum.pool, sum.tier},
                       api::Sum{api::kHidden, api::kHidden, api::kHidden, sum.pool, sum.tier})
          .first->second.add(sum);
      return true;
    });
    for (const auto& [key, sum] : hidden) view.sums.push_back(sum);
  };
  ask(
      caller, Lane::Reports,
      [call, now = context_.core.now()](history::Book& book) { return book.answer(call, now); }, censor,
      reply);
}

void Archive::answer(const Caller& caller, const api::ExportHistory& call, const Reply& reply) {
  requireAdministrator(caller);
  ask(
      caller, Lane::Reports, [call](history::Book& book) { return book.answer(call); },
      [](api::View& /*view*/) {}, reply);
}

void Archive::answer(const Caller& caller, const api::ImportHistory& call, const Reply& reply) {
  requireAdministrator(caller);
  ask(
      caller, Lane::Writes, [call](history::Book& book) { return book.answer(call); },
      [](api::View& /*view*/) {}, reply);
}

}  // namespace giveway::controller
