#include "operator/adapters/api_server.hpp"

#include <nlohmann/json.hpp>

#include "log/log.hpp"

namespace giveway::controller {

namespace {

bool isApplied(const nlohmann::json& metadata) {
  if (metadata.contains("annotations") &&
      metadata["annotations"].contains("kubectl.kubernetes.io/last-applied-configuration"))
    return true;
  return metadata.contains("managedFields") &&
         std::ranges::any_of(metadata["managedFields"], [](const nlohmann::json& manager) {
           return manager.value("operation", "") == "Apply";
         });
}

}  // namespace

ApiServer::ApiServer(net::EventLoop& loop, kube::Config config, Metrics& metrics, net::Callback onNews)
    : loop_(loop), client_(std::move(config)), metrics_(metrics), onNews_(std::move(onNews)) {
  constexpr int kSpareThreads = 3;  // so that the Lease seldom waits for one
  for (int thread = 0; thread < kMostAtOnce + kMostForUsers + kSpareThreads; ++thread)
    threads_.emplace_back([this](const std::stop_token& stop) { serve(stop); });
}

ApiServer::~ApiServer() {
  informers_.clear();
  client_.abort();
}

void ApiServer::watchFor(Controller& controller) {
  if (!informers_.empty()) return;
  watch<api::Tier>(kTiers, controller);
  watch<api::Account>(kAccounts, controller);
  watch<api::Node>(kNodes, controller);
  watch<api::Reservation>(kReservations, controller);
  watch<api::Pool>(kPools, controller);
  watch<api::License>(kLicenses, controller);
  watch<api::UnixUser>(kUnixUsers, controller);
  watch<api::JobRequest>(kJobRequests, controller);
  watch<api::Job>(kJobs, controller);
}

template <class Object>
void ApiServer::watch(const kube::Kind& kind, Controller& controller) {
  const auto deliver = [this, &controller](Change change) {
    loop_.post([this, &controller, change = std::move(change)]() mutable {
      controller.observe(std::move(change));
      onNews_();
    });
  };
  kube::Informer::Handlers handlers;
  handlers.onChanged = [deliver, plural = kind.plural](const nlohmann::json& object) {
    try {
      Object read = api::read<Object>(object);
      read.metadata.isApplied = isApplied(object.at("metadata"));
      deliver(std::move(read));
    } catch (const InputError& error) {
      deliver(Unreadable{plural, api::read<api::Metadata>(object.at("metadata")), error.what()});
    }
  };
  handlers.onRemoved = [deliver](const std::string& uid) { deliver(Removed{uid}); };
  handlers.onSynced = [this, &controller, plural = kind.plural] {
    loop_.post([this, &controller, plural] {
      listed_.insert(plural);
      if (listed_.size() == informers_.size()) controller.allListed();
      onNews_();
    });
  };
  handlers.onError = [](const std::string& error) {
    log::warning("cannot watch; will try again", {{"error", error}});
  };
  informers_.push_back(std::make_unique<kube::Informer>(client_, kind, std::move(handlers)));
}

void ApiServer::submit(Request request, std::function<void(const Answer&)> done) {
  const bool isPressing = request.patience > Duration{};
  if (isPressing) {
    const auto deadline = std::make_shared<net::Timer>(loop_);
    deadline->after(request.patience, [this] { client_.dropConnections(); });
    done = [deadline, done = std::move(done)](const Answer& answer) {
      deadline->cancel();
      done(answer);
    };
  }
  {
    const std::lock_guard lock(mutex_);
    requests_.emplace(isPressing ? requests_.begin() : requests_.end(), std::move(request), std::move(done));
  }
  wakeUp_.notify_one();
}

void ApiServer::serve(const std::stop_token& stop) {
  for (std::unique_lock lock(mutex_); wakeUp_.wait(lock, stop, [&] { return !requests_.empty(); });
       lock.lock()) {
    auto next = std::move(requests_.front());
    requests_.pop_front();
    lock.unlock();
    loop_.post([this, answer = perform(next.first), done = std::exchange(next.second, nullptr)] {
      metrics_.requested(answer.reply.ok());
      done(answer);
      onNews_();
    });
  }
}

Answer ApiServer::perform(const Request& request) {
  const kube::ObjectRef& object = request.object;
  Answer answer;
  switch (request.verb) {
    case Verb::Get:
      answer.reply = client_.get(object);
      break;
    case Verb::Create:
      answer.reply = client_.create(object.kind, object.space, request.body);
      break;
    case Verb::Replace:
      answer.reply = client_.replace(object, request.body);
      break;
    case Verb::MergePatch:
      answer.reply = client_.mergePatch(object, request.body);
      break;
    case Verb::PatchStatus:
      answer.reply = client_.jsonPatchStatus(object, request.body);
      break;
    case Verb::Delete:
      return {client_.remove(object, request.body)};
  }
  try {
    if (answer.reply.ok())
      answer.resourceVersion = api::parseJson(answer.reply.body).at("metadata").at("resourceVersion");
  } catch (const std::exception& error) {
    answer.reply = {.error = "the answer about " + object.name + " is no object: " + error.what()};
  }
  return answer;
}

}  // namespace giveway::controller
