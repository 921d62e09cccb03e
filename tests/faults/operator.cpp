#include "tests/faults/operator.hpp"

namespace giveway::faults {

Operator::Operator(World& world, ApiServer& server, faults::Database& database, const std::string& name,
                   bool recordsFirst)
    : world_(world),
      server_(server),
      database_(database),
      recordsFirst_(recordsFirst),
      controller_({.space = "system", .candidate = {name, std::chrono::seconds{6}}, .lease = kLease}, *this,
                  *this, *this, metrics_) {
  wake();
}

Operator::~Operator() {
  for (Link& link : links_) link.close();
}

void Operator::submit(controller::Request request, std::function<void(const controller::Answer&)> done) {
  const auto deliver = [this, mailbox = life_.mailbox(), done](const controller::Answer& answer) {
    mailbox([=, this] {
      done(answer);
      wake();
    });
  };
  if (recordsFirst_ || request.object.kind.plural != controller::kJobs.plural)
    return server_.submit(request, deliver);
  server_.pretend(request, deliver, [mailbox = life_.mailbox()] {
    const auto alive = std::make_shared<bool>(false);
    mailbox([alive] { *alive = true; });
    return *alive;
  });
}

void Operator::submit(controller::Database::Lane lane, Work work, Done done) {
  database_.submit(lanes_.at(static_cast<std::size_t>(lane)), work,
                   [this, mailbox = life_.mailbox(), done](const std::optional<Failure>& failure) {
                     mailbox([=, this] {
                       done(failure);
                       wake();
                     });
                   });
}

void Operator::followPodsOn(const std::string& node, bool follows) {
  if (!follows) return;
  server_.pods().followPodsOn(node, [this, mailbox = life_.mailbox()](const controller::Change& change) {
    mailbox([=, this] {
      controller_.observe(change);
      wake();
    });
  });
}

void Operator::wake(Duration delay) {
  const Duration time = world_.now() + delay;
  if (wakeAt_ && *wakeAt_ <= time) return;
  wakeAt_ = time;
  life_.after(delay, [this, time] {
    if (wakeAt_ != time) return;
    wakeAt_.reset();
    if (controller_.leadership().term() != 0 && !std::exchange(watching_, true)) {
      const auto mailbox = life_.mailbox();
      server_.listAndWatch(
          [=, this](const controller::Change& change) {
            mailbox([=, this] {
              controller_.observe(change);
              wake();
            });
          },
          [=, this] {
            mailbox([this] {
              controller_.allListed();
              wake();
            });
          });
    }
    wake(std::max(controller_.work(), Duration{1}));
    controller_.checkInvariants();
    settleEarlyConnections();
  });
}

std::function<void(const std::optional<api::Message>&)> Operator::accept(const Connection& connection) {
  Link& link = links_.emplace_back();
  link.connection = connection;
  const auto mailbox = life_.mailbox();
  mailbox([this, &link] {
    if (controller_.willAcceptAgents()) return void(link.unread.emplace());
    if (!controller_.acceptsAgents()) link.close();
  });
  return [this, mailbox, &link](const std::optional<api::Message>& message) {
    mailbox([this, &link, message] { hear(link, message); });
  };
}

void Operator::hear(Link& link, const std::optional<api::Message>& message) {
  if (!link.open) return;
  if (link.unread) return link.unread->push_back(message);
  if (message) controller_.heard(link, link.connection.certificate, *message);
  if (!message) controller_.closed(link);
  link.open = link.open && message;
  wake();
}

void Operator::settleEarlyConnections() {
  if (controller_.willAcceptAgents()) return;
  for (Link& link : links_) {
    const auto unread = std::exchange(link.unread, std::nullopt);
    if (!unread) continue;
    if (!controller_.acceptsAgents()) link.close();
    for (const std::optional<api::Message>& message : *unread) hear(link, message);
  }
}

}  // namespace giveway::faults
