#include "operator/scheduler/placement/vacancies.hpp"

namespace giveway::scheduler {
namespace {

constexpr std::size_t kMostAnswers = 4096;

void sortWithoutRepeats(std::vector<std::size_t>& numbers) {
  std::ranges::sort(numbers);
  numbers.erase(std::unique(numbers.begin(), numbers.end()), numbers.end());
}

// Room shrinks only where a plan or a set-aside begins.
Time nextBeginning(const std::vector<Span>& spans, Time after) {
  Time next = kNever;
  for (const Span& span : spans) next = span.begin > after ? std::min(next, span.begin) : next;
  return next;
}

}  // namespace

Want wantOf(const Task& task) {
  const Job& job = *task.job;
  const int ownNodes = static_cast<int>(job.account->ownNodes.size());
  return {job.shape.amount(1, {}), job.group.get(),  std::max(job.shape.need.minNodes - ownNodes, 1),
          wantsFirstTry(task),     job.spec.timeMin, job.spec.nice};
}

Duration shortestLength(const Tier& tier, Duration limit, const std::optional<Duration>& timeMin) {
  return std::min(limit, timeMin.value_or(limit)) + tier.spec.overtime;
}

std::vector<std::size_t> Vacancies::sitesFor(const Bid& bid, Evict evict, Time start, std::size_t enough) {
  const Task& task = bid.task;
  const Job& job = *task.job;
  Index& index = indexFor(bid);
  const Time end = start + shortestLength(*job.tier, task.limitLeft(), job.spec.timeMin);
  std::vector<std::size_t> sites = ownSitesOf(task);
  const Members& members = scene_.membersFor(job);
  for (const NodeIndex node : nodesFor(index, *job.group, job.shape.amount(1, {}), evict, end, enough))
    sites.push_back(members.siteOf(node));
  sortWithoutRepeats(sites);
  return sites;
}

std::function<bool(std::size_t)> Vacancies::testFor(const Bid& bid, Evict evict) {
  const Job& job = *bid.task.job;
  const Time end = scene_.now() + shortestLength(*job.tier, bid.task.limitLeft(), job.spec.timeMin);
  return [&index = indexFor(bid), &nodes = scene_.membersFor(job).nodes, slot = job.shape.amount(1, {}),
          evict, end](std::size_t site) { return index.has(nodes[site], slot, evict, end); };
}

std::vector<std::size_t> Vacancies::ownSitesOf(const Task& task) const {
  const Members& members = scene_.membersFor(*task.job);
  std::vector<std::size_t> sites;
  const auto add = [&](NodeIndex node) {
    if (members.siteOf(node) != Members::kNone) sites.push_back(members.siteOf(node));
  };
  std::ranges::for_each(task.account().ownNodes, add);
  const Plan* plan = scene_.calendar.planOf(task);
  if (plan != nullptr) std::ranges::for_each(plan->shares, add, &Share::node);
  if (!task.freezes.empty()) {
    for (const Task* frozen : scene_.model.frozen()) {
      if (frozen->displacedBy.contains(task.id)) std::ranges::for_each(frozen->shares, add, &Share::node);
    }
  }
  const std::size_t named = std::min<std::size_t>(task.job->shape.need.required, members.nodes.size());
  std::ranges::for_each(std::span(members.nodes).first(named), add);
  sortWithoutRepeats(sites);
  return sites;
}

std::vector<Vacancy> Vacancies::on(const std::vector<NodeIndex>& nodes, const Reach& reach) {
  const Index& index = indexFor(reach);
  std::vector<Vacancy> found;
  for (const NodeIndex node : nodes) {
    for (const Vacancy& vacancy : index.byNode[node]) {
      const auto isCoveredBy = [](const Vacancy& small, const Vacancy& large) {
        return large.fits(small.withVictims, Evict::FromNow, small.until);
      };
      if (std::ranges::any_of(found, std::bind_front(isCoveredBy, std::cref(vacancy)))) continue;
      std::erase_if(found, [&](const Vacancy& other) { return isCoveredBy(other, vacancy); });
      found.push_back(vacancy);
    }
  }
  return found;
}

bool Vacancies::suffice(const Tier& tier, const Want& want, Duration limit) {
  const auto enough = static_cast<std::size_t>(want.nodes);
  const Time end = scene_.now() + shortestLength(tier, limit, want.timeMin);
  return nodesFor(indexFor({&tier, want.hasFirstTry}), *want.group, want.slot, Evict::FromNow, end, enough)
             .size() >= enough;
}

// A task that ends no sooner than the last to ask the same can fit only where that did, or where there is
// news.
std::vector<NodeIndex> Vacancies::nodesFor(Index& index, const NodeGroup& group, const Resources& slot,
                                           Evict evict, Time end, std::size_t enough) {
  const Members& members = scene_.model.nodes().membersOf(group);
  const auto fits = [&](NodeIndex node) {
    return index.has(node, slot, evict, end) && members.siteOf(node) != Members::kNone;
  };
  const Question question{slot.key(), &group, evict};
  const auto known = index.answers.find(question);
  if (known != index.answers.end() && known->second.end <= end) {
    Answer& answer = known->second;
    const auto news = std::span(index.news).subspan(answer.newsSeen);
    if (answer.nodes.size() + news.size() < std::min(index.open.size(), 2 * enough + index.open.size() / 4)) {
      effort_ += 1 + (std::ssize(answer.nodes) + std::ssize(news)) / 8;
      answer.nodes.insert(answer.nodes.end(), news.begin(), news.end());
      std::erase_if(answer.nodes, std::not_fn(fits));
      if (!news.empty()) sortWithoutRepeats(answer.nodes);
      std::tie(answer.end, answer.newsSeen) = std::pair(end, index.news.size());
      return answer.nodes;
    }
  }
  std::vector<NodeIndex> nodes;
  std::int64_t seen = 0;
  for (const Index::Open& open : index.open) {
    if (nodes.size() >= enough) break;
    ++seen;
    if ((evict == Evict::Nobody ? open.freeCpus : open.mostCpus) >= slot.cpus && fits(open.node))
      nodes.push_back(open.node);
  }
  effort_ += 1 + seen / 16;
  if (index.answers.size() >= kMostAnswers) index.answers.clear();
  if (nodes.size() < enough) index.answers[question] = {end, index.news.size(), nodes};
  return nodes;
}

Vacancies::Index& Vacancies::indexFor(const Bid& bid) {
  // Being in turn gives rights only over runs that started out of turn.
  const bool inTurn = bid.footing.inTurn && !scene_.model.outOfTurn().empty();
  return indexFor({&bid.task.tier(), wantsFirstTry(bid.task), inTurn, bid.footing.withinFloor});
}

Vacancies::Index& Vacancies::indexFor(const Reach& reach) {
  const Nodes& nodes = scene_.model.nodes();
  if (std::exchange(nodesVersion_, nodes.version()) != nodes.version()) indexes_.clear();
  Index& index = indexes_[reach];
  const std::size_t seen = std::exchange(index.changesSeen, scene_.timeline().changeCount());
  if (seen == index.changesSeen) return index;
  if (seen == 0) {
    static_cast<Terms&>(index.job) = {.tier = reach.tier, .account = &stranger_, .member = &stranger_};
    index.job.spec.opportunistic = reach.hasFirstTry;
    index.job.standsForAll = true;
    // A task with a dump may have served its minRuntime already.
    index.standIn = {.job = &index.job, .record = {.ranFor = reach.tier->spec.minRuntime}};
  }
  index.byNode.resize(nodes.size());
  index.places.resize(nodes.size());
  if (index.news.size() > 4 * nodes.size()) {
    index.news.clear();
    index.answers.clear();
  }
  for (const NodeIndex node : scene_.calendar.changedSince(seen)) lookAt(node, reach, index);
  return index;
}

void Vacancies::lookAt(NodeIndex node, const Reach& reach, Index& index) {
  std::vector<Vacancy>& vacancies = index.byNode[node];
  if (!vacancies.empty()) {
    index.places[index.open.back().node] = index.places[node];
    index.open[index.places[node]] = index.open.back();
    index.open.pop_back();
    vacancies.clear();
  }
  const Query query{
      {index.standIn, {.inTurn = reach.inTurn, .withinFloor = reach.withinFloor}}, Evict::FromNow, true};
  for (Time until = scene_.now(); until < kNever && scene_.node(node).takesWork();) {
    until = nextBeginning(scene_.spans(node), until);
    const Opening opening = openingOn(scene_, query, node, scene_.now(), until);
    ++effort_;
    if (opening.hasNoCpus()) break;
    vacancies.push_back({until, opening.roomWith(opening.free), opening.mostRoom()});
  }
  if (vacancies.empty()) return;
  index.places[node] = index.open.size();
  index.open.push_back({node, vacancies.front().free.cpus, vacancies.front().withVictims.cpus});
  index.news.push_back(node);
}

}  // namespace giveway::scheduler
