#include "operator/scheduler/cycle/line_order.hpp"

namespace giveway::scheduler {
namespace {

bool comesLater(const Line* a, const Line* b) {
  const auto order = a->oldest().job->spec.nice <=> b->oldest().job->spec.nice;
  return std::is_eq(order) ? OlderFirst{}(&b->oldest(), &a->oldest()) : std::is_gt(order);
}

}  // namespace

const Line* LinesInOrder::takeFirst() {
  if (!isRanked_ && taken_ == nullptr) return taken_ = firstOfAll();
  if (!std::exchange(isRanked_, true)) rankTheRest();
  while (!order_.empty()) {
    Lines& group = *order_.top().second;
    order_.pop();
    if (group.empty()) continue;
    QueueRank rank = rankOf(group);
    const bool isFirst = order_.empty() || rank <= order_.top().first;
    order_.emplace(std::move(rank), &group);
    ++effort_;
    if (!isFirst) continue;
    std::ranges::pop_heap(group, comesLater);
    taken_ = group.back();
    group.pop_back();
    takenFrom_ = &group;
    return taken_;
  }
  return nullptr;
}

void LinesInOrder::putBack() {
  const Line* line = std::exchange(taken_, nullptr);
  if (!isRanked_ || line->empty()) return;
  takenFrom_->push_back(line);
  std::ranges::push_heap(*takenFrom_, comesLater);
}

const Line* LinesInOrder::firstOfAll() const {
  const Task* first = nullptr;
  for (const auto& [tier, shelf] : model_.queue().shelves()) {
    if (tier->spec.priority != priority_ || shelf.byNice.empty()) continue;
    const Task& head = shelf.byNice.begin()->second.head(model_.accounts());
    if (first == nullptr || rankInTree(model_, head) < rankInTree(model_, *first)) first = &head;
  }
  return first != nullptr ? first->line : nullptr;
}

void LinesInOrder::rankTheRest() {
  for (const Line* line : model_.queue().linesAt(priority_)) {
    const void* member = line->soleMember();
    if (line != taken_) groups_[member != nullptr ? member : line].push_back(line);
  }
  for (auto& [owner, group] : groups_) {
    std::ranges::make_heap(group, comesLater);
    order_.emplace(rankOf(group), &group);
  }
}

QueueRank LinesInOrder::rankOf(const Lines& group) const {
  return rankInTree(model_, group.front()->head(model_.accounts()));
}

LinesInBatches::LinesInBatches(Planner& planner, int priority, const std::vector<NodeIndex>& news)
    : planner_(planner), model_(planner.scene().model) {
  for (const auto& [tier, shelf] : model_.queue().shelves()) {
    if (tier->spec.priority != priority) continue;
    for (const Line* line : shelf.awake)
      ahead_.emplace(batchOf(line->oldest().job->spec.nice, line->oldest().job->limit), line);
    if (news.empty()) continue;
    std::array<std::optional<std::vector<Vacancy>>, 2> byFirstTry;
    for (const auto& [want, lines] : shelf.asleep) {
      auto& vacancies = byFirstTry.at(want.hasFirstTry ? 1 : 0);
      if (!vacancies) vacancies = planner.vacancies().on(news, {tier, want.hasFirstTry});
      const Duration limit = lines.begin()->first;
      const Time end = model_.now() + shortestLength(*tier, limit, want.timeMin);
      const auto fits = [&, &slot = want.slot](const Vacancy& each) {
        return each.fits(slot, Evict::FromNow, end);
      };
      if (std::ranges::any_of(*vacancies, fits))
        ahead_.emplace(batchOf(want.nice, limit), Sleepers{tier, want, limit});
    }
  }
}

LinesInBatches::Batch LinesInBatches::batchOf(int nice, Duration limit) const {
  return {nice, model_.settings().backfillOrder == BackfillOrder::ShortestFirst ? limit : Duration{}};
}

Lines LinesInBatches::takeBatch() {
  Lines lines;
  for (Batch batch; !ahead_.empty() && (lines.empty() || ahead_.begin()->first == batch);) {
    auto next = ahead_.extract(ahead_.begin());
    batch = next.key();
    if (auto* sleepers = std::get_if<Sleepers>(&next.mapped())) {
      takeFrom(std::move(*sleepers), lines);
    } else if (const Line* line = std::get<const Line*>(next.mapped()); !line->empty()) {
      lines.push_back(line);
    }
  }
  return lines;
}

// Where a limit finds no room, no longer one does.
void LinesInBatches::takeFrom(Sleepers sleepers, Lines& lines) {
  const std::map<Want, Queue::ByLimit>& asleep = model_.queue().shelves().at(sleepers.tier).asleep;
  const auto found = asleep.find(sleepers.want);
  if (found == asleep.end() || !planner_.vacancies().suffice(*sleepers.tier, sleepers.want, sleepers.limit))
    return;
  auto next = found->second.lower_bound({sleepers.limit, nullptr});
  for (; next != found->second.end() && next->first == sleepers.limit; ++next) lines.push_back(next->second);
  if (next == found->second.end()) return;
  sleepers.limit = next->first;
  ahead_.emplace(batchOf(sleepers.want.nice, sleepers.limit), std::move(sleepers));
}

}  // namespace giveway::scheduler
