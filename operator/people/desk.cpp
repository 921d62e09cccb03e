#include "operator/people/desk.hpp"

#include <fmt/format.h>

#include "api/version.hpp"

namespace giveway::controller {
namespace {

// A user may have a second's worth of these each second.
constexpr Duration kCostOfCall{2};
constexpr Duration kCostOfWrite{16};
constexpr Duration kCostOfExamination{1000};  // it is the site's user database that pays
constexpr std::size_t kBytesForMillisecond = 4000;  // of a question or a view
// At the port nobody has proved who they are, so all share one line, which moves this much faster.
constexpr int kUsersAtPort = 3;

api::Question questionIn(const std::string& text) {
  api::Question question = api::decodeQuestion(text);
  if (question.version == api::kCallsVersion && question.call.index() != 0) return question;
  const bool isOlder = question.version < api::kCallsVersion;
  throw InputError(fmt::format("this command is {} than the operator, which has the version {}; upgrade them together",
                               isOlder ? "older" : "newer", version()));
}

void refusingFaults(const Reply& reply, const std::function<void()>& action) {
  try {
    action();
  } catch (const Refusal& refusal) {
    reply(refusal.status(), refusal.what());
  } catch (const InputError& error) {
    reply(api::status::kInvalid, error.what());
  }
}

Duration costOf(std::size_t bytes) { return Duration{bytes / kBytesForMillisecond}; }

}  // namespace

void Desk::heard(const std::string& node, const api::RelayedCall& relayed) {
  const Reply reply = [send = fleet_.wayBackTo(node), request = relayed.request](int status, std::string body) {
    send(api::RelayedAnswer{request, status, std::move(body)});
  };
  refusingFaults(reply, [&] {
    if (relayed.question.size() > api::kLargestQuestion) throw InputError("the question is too large");
    api::Question question = questionIn(relayed.question);
    enqueue(directory_.identify(node, relayed.caller, question.jobUid), std::move(question.call),
            relayed.question.size(), reply);
  });
}

void Desk::askAtPort(const std::string& question, const std::string& token, const Reply& reply) {
  refusingFaults(reply, [&] {
    if (!context_.sealingKey.isKnown()) throw Refusal(api::status::kAway, "the operator is starting");
    if (!net::sameSecret(token, context_.sealingKey.viewToken()))
      throw Refusal(api::status::kForbidden, "that is not the viewToken of the ConfigMap kube-public/giveway");
    api::Question asked = questionIn(question);
    Caller caller = directory_.ownerOf(asked.space);
    caller.isProven = false;
    enqueue(caller, std::move(asked.call), question.size(), reply);
  });
}

void Desk::enqueue(const Caller& caller, api::Call call, std::size_t bytes, const Reply& reply) {
  const bool writes = std::holds_alternative<api::SubmitJob>(call) || std::holds_alternative<api::ChangeJob>(call) ||
                      std::holds_alternative<api::RemoveJob>(call);
  const bool isAtPort = !caller.isProven && !caller.user.space.empty();
  const std::string line = isAtPort ? "" : caller.user.space + "/" + caller.user.name;
  auto run = [=, this, call = std::move(call), cameAt = context_.clock.steady()] {
    const char* type = std::visit([](const auto& each) { return each.kType; }, call);
    const Reply counted = [=, this, waited = context_.clock.steady() - cameAt](int status, std::string body) {
      context_.metrics.called(type, status == api::status::kDone, waited);
      if (writes) turns_.written(line);
      reply(status, std::move(body));
    };
    Duration cost = (writes ? kCostOfWrite : kCostOfCall) + costOf(bytes);
    refusingFaults(counted, [&] { cost += answer(caller, call, counted); });
    return isAtPort ? std::max(cost / kUsersAtPort, Duration{1}) : cost;
  };
  if (!turns_.add(line, {std::move(run), writes}))
    reply(api::status::kTooMany, "you have too many calls waiting; run fewer commands at once");
}

Duration Desk::answer(const Caller& caller, const api::Call& call, const Reply& reply) {
  Duration cost{};
  std::visit(
      [&]<class Kind>(const Kind& asked) {
        if constexpr (requires { views_.of(caller, asked); }) {
          const api::View view = views_.of(caller, asked);
          std::string text = api::encode(view);
          cost = costOf(text.size());
          reply(api::status::kDone, std::move(text));
        } else if constexpr (requires { changes_.make(caller, asked, reply); }) {
          changes_.make(caller, asked, reply);
        } else if constexpr (std::is_same_v<Kind, api::AwaitJob>) {
          await(caller, asked, reply);
        } else if constexpr (std::is_same_v<Kind, api::ReadOutput>) {
          logs_.read(asked, reply);
        } else if constexpr (std::is_same_v<Kind, api::ReadMemory>) {
          logs_.readMemory(asked, reply);
        } else if constexpr (std::is_same_v<Kind, api::Examine>) {
          examine(reply);
 cost = kCostOfExamination;
        }
      },
      call);
  return cost;
}

void Desk::await(const Caller& caller, const api::AwaitJob& call, const Reply& reply) {
  waiters_.add(call.space + "/" + call.name, std::min(call.patience, api::kLongestAwait), [=, this](bool isLate) {
    if (!isLate && views_.stampOf(views_.find(caller, call.space, call.name)) == call.seen) return false;
    reply(api::status::kDone, "{}");
    return true;
  });
}

void Desk::examine(const Reply& reply) {
  directory_.examine([this, reply](const std::vector<api::Finding>& ofMembers) {
    api::View view{.findings = fleet_.examine(), .version = version(), .clock = context_.clock.wall()};
    view.findings.insert(view.findings.end(), ofMembers.begin(), ofMembers.end());
    reply(api::status::kDone, api::encode(view));
  });
}

Time Desk::work() {
  waiters_.work(jobs_.takeNews());  // first, since an answer may free a place for a write
  const Time nextTurn = turns_.work();
  return std::min({nextTurn, waiters_.work({}), directory_.work()});
}

}  // namespace giveway::controller
