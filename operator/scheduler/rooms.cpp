#include "operator/scheduler/rooms.hpp"

namespace giveway::scheduler {
namespace {

using api::OnPreemption;

bool admits(const Room& room, const Account& account) {
  return std::ranges::find(room.accounts, account.name) != room.accounts.end();
}

bool isOpenAt(const Room& room, Time at) { return room.begin <= at && at < room.end; }

// What a guest of this tier would not give back to an owner.
Resources heldAgainstOwners(const Tier& tier, const Resources& amount) {
  if (tier.spec.onPreemption == OnPreemption::Never) return amount;
  return tier.spec.onPreemption == OnPreemption::Suspend ? amount.keptWhileFrozen() : Resources{};
}

// The most that a guest may take, given what is kept for others and what guests already hold for good.
Resources limitFor(const Tier& tier, const Node& node, const Resources& kept, const Resources& heldByGuests) {
  Resources limit = node.capacity - kept - heldByGuests;
  if (tier.spec.onPreemption == OnPreemption::Never) return limit;
  if (tier.spec.onPreemption != OnPreemption::Suspend) return node.capacity;
  const auto guestMemory = node.spec.guestMemory.value_or(Bytes{node.capacity.memory / 2}).count;
  const double keptShare =
      static_cast<double>(kept.memory) / static_cast<double>(std::max<std::int64_t>(node.capacity.memory, 1));
  limit.memory += static_cast<std::int64_t>(static_cast<double>(guestMemory) * keptShare);
  limit.cpus = node.capacity.cpus;
  return limit;
}

Resources heldByGuests(const State& state, NodeIndex node, const Room& room, Time at, const Task* except) {
  Resources held;
  for (const Span& span : state.timeline.spans(node)) {
    const Task* task = span.tag.task;
    if (task == nullptr || task == except || admits(room, task->account())) continue;
    if (state.timeline.covers(span, at)) held += heldAgainstOwners(task->tier(), span.amount);
  }
  return held;
}

bool overlap(const Room& a, const Room& b) { return a.begin < b.end && b.begin < a.end; }

std::map<std::string, std::set<NodeIndex>> nodesByReservation(const State& state) {
  std::map<std::string, std::set<NodeIndex>> nodes;
  for (NodeIndex index = 0; index < state.nodes.size(); ++index) {
    for (const Room& room : state.nodes[index].rooms) nodes[room.reservation].insert(index);
  }
  return nodes;
}

// Headroom counts CPUs alone.
Resources usableIn(const Room& room, const Node& node) {
  return {room.amount.cpus, node.capacity.memory, node.capacity.gpus};
}

void addRoom(State& state, NodeIndex node, const Room& room) {
  const Room& added = state.nodes[node].rooms.emplace_back(room);
  state.timeline.add(node, {room.begin, room.end, room.amount, {.use = Use::Room, .room = &added}});
  for (const std::string& account : room.accounts) state.accountNamed(account).hasRoom = true;
}

void keepHeadroom(State& state, Room room, std::int64_t cpus, const std::set<NodeIndex>& keptBefore) {
  struct Site {
    std::int64_t keepable;  // CPUs that no other room has
    std::int64_t clear;     // those of them that no guest holds for good
    NodeIndex node;
  };
  std::vector<Site> sites;
  for (const auto& [name, index] : state.nodeNames) {
    const Node& node = state.nodes[index];
    std::int64_t keepable = node.takesWork() ? node.capacity.cpus : 0;
    for (const Room& other : node.rooms) keepable -= overlap(room, other) ? other.amount.cpus : 0;
    const std::int64_t held =
        heldByGuests(state, index, room, std::max(room.begin, state.now()), nullptr).cpus;
    if (keepable > 0) sites.push_back({keepable, keepable - held, index});
  }
  std::ranges::stable_sort(sites, std::greater{}, [&](const Site& site) {
    return std::tuple(std::min(site.clear, cpus), keptBefore.contains(site.node),
                      -state.nodes[site.node].capacity.gpus);
  });
  room.whole = false;
  for (const Site& site : sites) {
    if (cpus == 0) break;
    const Resources& capacity = state.nodes[site.node].capacity;
    room.amount.cpus = std::min(cpus, site.keepable);
    room.amount.memory = capacity.memory / capacity.cpus * room.amount.cpus;  // CPUs are no use without it
    cpus -= room.amount.cpus;
    addRoom(state, site.node, room);
  }
}

}  // namespace

bool layOutRooms(State& state) {
  auto keptBefore = nodesByReservation(state);
  for (auto& [name, account] : state.accounts) account.hasRoom = false;
  for (NodeIndex index = 0; index < state.nodes.size(); ++index) {
    Node& node = state.nodes[index];
    state.timeline.remove(index, [](const Holding& holding) { return holding.use == Use::Room; });
    node.rooms.clear();
    if (node.exists && !node.spec.owners.empty()) {
      addRoom(state, index, {.accounts = node.spec.owners, .amount = node.capacity});
    }
  }
  for (const bool headroom : {false, true}) {
    for (const auto& [name, spec] : state.reservations) {
      Room room{.reservation = name,
                .accounts = spec.accounts,
                .begin = spec.start.value_or(Time{}),
                .end = spec.end.value_or(kNever)};
      if (spec.headroom.has_value() != headroom || room.end <= state.now()) continue;
      if (headroom) keepHeadroom(state, room, spec.headroom->cpus, keptBefore[name]);
      for (const std::string& nodeName : spec.nodes) {
        const NodeIndex node = state.nodeNamed(nodeName);
        room.amount = state.nodes[node].capacity;
        if (state.nodes[node].exists) addRoom(state, node, room);
      }
    }
  }
  std::erase_if(keptBefore, [](const auto& entry) { return entry.second.empty(); });
  return keptBefore != nodesByReservation(state);
}

const Room* roomOf(const Node& node, const std::string& reservation) {
  const auto room = std::ranges::find(node.rooms, reservation, &Room::reservation);
  return reservation.empty() || room == node.rooms.end() ? nullptr : &*room;
}

bool headroomIsOccupied(const State& state) {
  if (state.reservations.empty()) return false;
  for (NodeIndex index = 0; index < state.nodes.size(); ++index) {
    const Node& node = state.nodes[index];
    for (const Room& room : node.rooms) {
      if (room.whole) continue;
      const Resources held = heldByGuests(state, index, room, std::max(room.begin, state.now()), nullptr);
      if (held.cpus + room.amount.cpus > node.capacity.cpus) return true;
    }
  }
  return false;
}

bool hasFirstCall(const State& state, const Task& task, NodeIndex node, Time at) {
  if (!task.account().hasRoom) return false;
  return std::ranges::any_of(state.nodes[node].rooms, [&](const Room& room) {
    if (!isOpenAt(room, at) || !admits(room, task.account())) return false;
    if (room.whole) return true;
    std::int64_t cpus = task.running() ? 0 : task.job->shape.amount(1, state.nodes[node].capacity).cpus;
    for (const Span& span : state.timeline.spans(node)) {
      const bool counts =
          span.tag.use == Use::Running ||
          (span.tag.use == Use::Planned && span.tag.task != &task && OlderFirst{}(span.tag.task, &task));
      if (counts && state.timeline.covers(span, at) && admits(room, span.tag.task->account()))
        cpus += span.amount.cpus;
    }
    return cpus <= room.amount.cpus;
  });
}

Resources guestLimit(const State& state, const Task& task, NodeIndex index, Time from, Time until,
                     bool yields) {
  const Node& node = state.nodes[index];
  const api::TierSpec& tier = task.tier().spec;
  Resources limit = node.capacity;
  for (const Room& room : node.rooms) {
    if (room.end <= from || room.begin >= until || admits(room, task.account())) continue;
    if (room.accounts.empty()) {
      const bool leavesInTime = task.frozen() ? task.tier().preemptible() && from < room.begin
                                              : task.job->onPreemption() == OnPreemption::Requeue &&
                                                    from + tier.minRuntime + tier.gracePeriod < room.begin;
      if (yields && leavesInTime) continue;
      return {};
    }
    const Time at = std::max(from, room.begin);
    Resources kept;
    for (const Room& other : node.rooms) {
      if (isOpenAt(other, at) && !admits(other, task.account())) kept += other.amount;
    }
    // It was there before the room was kept, and would otherwise hold its memory for ever.
    if (task.frozen() && !task.tier().preemptible()) continue;
    limit = limit.cappedAt(limitFor(task.tier(), node, kept.cappedAt(node.capacity),
                                    heldByGuests(state, index, room, at, &task)));
  }
  return limit;
}

Resources reservedLimit(const State& state, const Task& task, NodeIndex index, Time from, Time until) {
  const Node& node = state.nodes[index];
  const std::string& name = task.job->spec.reservation;
  if (name.empty() || task.frozen()) return node.capacity;  // work that has begun may always go on
  const Room* room = roomOf(node, name);
  if (room == nullptr || from < room->begin || until > room->end) return {};
  Resources limit = usableIn(*room, node);
  if (room->whole) return limit;
  for (const Span& span : state.timeline.spans(index)) {
    const Task* other = span.tag.task;
    if (other != nullptr && other != &task && other->job->spec.reservation == name &&
        state.timeline.covers(span, from))
      limit.cpus -= span.amount.cpus;
  }
  return limit;
}

Resources lastingLimit(const Job& job, const Node& node) {
  const Room* room = roomOf(node, job.spec.reservation);
  const Resources most = room != nullptr ? usableIn(*room, node) : node.capacity;
  const auto& owners = node.spec.owners;
  if (owners.empty() || std::ranges::find(owners, job.account->name) != owners.end()) return most;
  return limitFor(*job.tier, node, node.capacity, {}).cappedAt(most);
}

}  // namespace giveway::scheduler
