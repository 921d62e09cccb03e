#include "operator/people/desk.hpp"

#include <fmt/format.h>

#include "api/version.hpp"

namespace giveway::controller {
namespace {

// A user may have a second's worth of these each second.
constexpr Duration kCostOfCall{2};
constexpr Duration kCostOfWrite{12};
constexpr Duration kCostOfExamination{1000};           // it is the site's user database that pays
constexpr std::size_t kBytesForMillisecond = 4000;     // of a question or a view
constexpr std::size_t kOutputForMillisecond = 32'000;  // which is only passed on, like a packed view
constexpr int kShareOfLoop = 10;  // whatever a user asks, it gets at most a tenth of the operator's time
constexpr std::size_t kLargestAnswer = api::kMaxMessageBytes / 3;  // escapes may double it

api::Question questionIn(const std::string& text) {
  api::Question question = api::decodeQuestion(text);
  if (question.version == api::kCallsVersion && question.call.index() != 0) return question;
  const bool isOlder = question.version < api::kCallsVersion;
  throw InputError(
      fmt::format("this command is {} than the operator, which has the version {}; upgrade them together",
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

}  // namespace

// Even reading the question waits for its turn, so that nonsense costs its sender too.
void Desk::heard(const std::string& node, const api::RelayedCall& relayed) {
  const Reply reply = [send = fleet_.wayBackTo(node), request = relayed.request](int status,
                                                                                 std::string body) {
    if (body.size() <= kLargestAnswer) return send(api::RelayedAnswer{request, status, std::move(body)});
    send(api::RelayedAnswer{request, api::status::kInvalid, "the answer is too large"});
  };
  if (relayed.question.size() > api::kLargestQuestion)
    return reply(api::status::kInvalid, "the question is too large");
  const Visit visit{fmt::format("uid {}", relayed.caller.uid), reply, context_.clock.steady()};
  enqueue(visit, [this, visit, node, relayed] {
    turns_.charge(visit.line, Duration{relayed.question.size() / kBytesForMillisecond});
    api::Question question = questionIn(relayed.question);
    serve({visit.line, visit.reply, visit.cameAt, question.layout == api::layoutOfViews()},
          directory_.identify(node, relayed.caller, question.jobUid), std::move(question.call));
  });
}

// The namespace is only claimed, which is enough to keep honest users out of each other's way.
void Desk::askAtPort(const std::string& question, const std::string& token, const Reply& reply) {
  refusingFaults(reply, [&] {
    if (!context_.sealingKey.isKnown()) throw Refusal(api::status::kAway, "the operator is starting");
    if (!net::sameSecret(token, context_.sealingKey.viewToken()))
      throw Refusal(api::status::kForbidden,
                    "that is not the viewToken of the ConfigMap kube-public/giveway");
    const api::Question asked = questionIn(question);
    const Visit visit{"port " + asked.space, reply, context_.clock.steady(),
                      asked.layout == api::layoutOfViews()};
    enqueue(visit, [this, visit, asked] {
      Caller caller = directory_.ownerOf(asked.space);
      caller.isAdministrator = net::sameSecret(asked.pass, context_.sealingKey.administratorsPass());
      caller.isProven = caller.isAdministrator || context_.sealingKey.isPassFor(asked.space, asked.pass);
      caller.hasKubeconfig = true;
      serve(visit, caller, asked.call);
    });
  });
}

void Desk::ask(const Caller& caller, const api::ChangeJob& call, const Reply& reply) {
  serve({"namespace " + caller.user.space, reply, context_.clock.steady()}, caller, call);
}

void Desk::enqueue(const Visit& visit, const std::function<void()>& action, bool writes) {
  const auto run = [this, visit, action] {
    const Time began = context_.clock.steady();
    refusingFaults(visit.reply, action);
    turns_.charge(visit.line, std::max((context_.clock.steady() - began) * kShareOfLoop, kCostOfCall));
  };
  if (!turns_.add(visit.line, {run, writes}))
    visit.reply(api::status::kTooMany, "you have too many calls waiting; run fewer commands at once");
}

void Desk::serve(const Visit& visit, const Caller& caller, api::Call call) {
  const char* type = std::visit([](const auto& each) { return each.kType; }, call);
  const std::size_t pace = std::holds_alternative<api::ReadOutput>(call) || caller.isAdministrator
                               ? kOutputForMillisecond
                               : kBytesForMillisecond;
  const Reply reply = [=, this, waited = context_.clock.steady() - visit.cameAt](int status,
                                                                                 std::string body) {
    context_.metrics.called(type, status == api::status::kDone, waited);
    turns_.charge(visit.line, Duration{body.size() / (api::isPacked(body) ? kOutputForMillisecond : pace)});
    visit.reply(status, std::move(body));
  };
  std::visit(
      [&]<class Kind>(Kind& asked) {
        if constexpr (requires { views_.of(caller, asked); }) {
          const api::View view = views_.of(caller, asked);
          reply(api::status::kDone, visit.takesPackedViews ? api::pack(view) : api::encode(view));
        } else if constexpr (requires { changes_.make(caller, asked, {}); }) {
          write({visit.line, reply}, caller, std::move(asked));
        } else if constexpr (requires { archive_.answer(caller, asked, reply); }) {
          archive_.answer(caller, asked, reply);
        } else if constexpr (std::is_same_v<Kind, api::AwaitJob>) {
          await(caller, asked, reply);
        } else if constexpr (std::is_same_v<Kind, api::ReadOutput>) {
          logs_.read(asked, reply);
        } else if constexpr (std::is_same_v<Kind, api::ReadMemory>) {
          logs_.readMemory(asked, reply);
        } else if constexpr (std::is_same_v<Kind, api::EnterJob>) {
          entrances_.open(caller, asked, reply);
        } else if constexpr (std::is_same_v<Kind, api::Examine>) {
          turns_.charge(visit.line, kCostOfExamination);
          examine(caller.hasKubeconfig || !context_.settings.scheduling.hidesUsers, reply);
        }
      },
      call);
}

template <class Call>
void Desk::write(const Visit& visit, const Caller& caller, Call call) {
  const auto holdsPlace = std::make_shared<bool>(false);
  const auto leavePlace = [this, holdsPlace, line = visit.line] {
    if (std::exchange(*holdsPlace, false)) turns_.written(line);
  };
  const Reply reply = [leavePlace, reply = visit.reply](int status, std::string body) {
    leavePlace();
    reply(status, std::move(body));
  };
  const auto action = [=, this, call = std::move(call), line = visit.line] {
    *holdsPlace = true;
    turns_.charge(line, kCostOfWrite);
    changes_.make(caller, call, {reply, leavePlace});
  };
  enqueue({visit.line, reply}, action, true);
}

void Desk::await(const Caller& caller, const api::AwaitJob& call, const Reply& reply) {
  waiters_.add(call.space + "/" + call.name, std::min(call.patience, api::kLongestAwait),
               [=, this](bool isLate) {
                 if (!isLate && views_.stampOf(views_.find(caller, call.space, call.name)) == call.seen)
                   return false;
                 reply(api::status::kDone, "{}");
                 return true;
               });
}

void Desk::examine(bool namesMembers, const Reply& reply) {
  directory_.examine([this, namesMembers, reply](const std::vector<api::Finding>& ofMembers) {
    api::View view{.findings = fleet_.examine(), .version = version(), .clock = context_.clock.wall()};
    if (!context_.chronicle.trouble().empty()) {
      view.findings.push_back(
          {"The history",
           "It takes no records, and " +
               countOf(static_cast<std::int64_t>(context_.chronicle.waiting()), "record") + " must wait.",
           "The operator's log has the database's own words."});
    }
    for (const api::Account& account : accounts_.objects()) {
      const std::string& name = account.metadata.name;
      if (const std::string notice = context_.core.accountFigures(name).parentNotice; !notice.empty())
        view.findings.push_back({"Account " + name, notice, "Correct its spec.parent."});
    }
    for (api::Finding finding : ofMembers) {
      if (!namesMembers) finding.problem = "Something is wrong with its members; a kubeconfig shows what.";
      view.findings.push_back(std::move(finding));
    }
    reply(api::status::kDone, api::encode(view));
  });
}

Time Desk::work() {
  const Time nextTurn = turns_.work();
  return std::min({nextTurn, waiters_.work(jobs_.takeNews()), directory_.work(), entrances_.expire()});
}

}  // namespace giveway::controller
