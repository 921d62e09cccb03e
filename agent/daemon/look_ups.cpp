#include "agent/daemon/look_ups.hpp"

#include <thread>

#include "agent/isolation/user_database.hpp"
#include "log/log.hpp"

namespace giveway::agent {
namespace {

void unlessItFails(const std::function<void()>& lookUp) {
  try {
    lookUp();
  } catch (const std::system_error& error) {
    log::warning("a look-up has failed", {{"error", error.what()}});
  }
}

api::LookedUp answerTo(const api::LookUp& request) {
  api::LookedUp answer{request.request};
  for (const std::string& login : request.logins) {
    unlessItFails([&] {
      // A database that ignores case may find a name that no caller will ever have.
      const std::optional<UserEntry> user = userNamed(login);
      user && user->login == login ? answer.people.push_back(personOf(*user))
                                   : answer.unknownLogins.push_back(login);
    });
  }
  for (const std::string& name : request.groups) {
    unlessItFails([&] {
      if (!groupNamed(name)) answer.unknownGroups.push_back(name);
    });
  }
  return answer;
}

}  // namespace

LookUps::~LookUps() {
  const std::lock_guard lock(mailbox_->mutex);
  mailbox_->loop = nullptr;
}

void LookUps::onThread(std::function<net::Callback()> work) {
  std::thread([mailbox = mailbox_, work = std::move(work)] {
    net::Callback done = work();
    const std::lock_guard lock(mailbox->mutex);
    if (mailbox->loop == nullptr) return;
    mailbox->loop->post([mailbox, done = std::move(done)] {
      if (mailbox->loop != nullptr) done();
    });
  }).detach();
}

void LookUps::identify(std::uint32_t uid, std::function<void(const std::optional<api::Person>&)> done) {
  onThread([uid, done = std::move(done)] {
    std::optional<api::Person> person;
    unlessItFails([&] {
      const std::optional<UserEntry> user = userWithId(uid);
      person = user ? personOf(*user) : api::Person{.uid = uid};
    });
    return [done, person] { done(person); };
  });
}

void LookUps::survey(const api::LookUp& request, std::function<void(const api::LookedUp&)> done) {
  if (isSurveying_) {
    nextSurvey_ = [this, request, done] { survey(request, done); };
    return;
  }
  onThread([this, request, done = std::move(done)] {
    return [this, done, answer = answerTo(request)] {
      isSurveying_ = false;
      done(answer);
      if (nextSurvey_) std::exchange(nextSurvey_, {})();
    };
  });
  isSurveying_ = true;
}

}  // namespace giveway::agent
