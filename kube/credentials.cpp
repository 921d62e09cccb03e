#include "kube/credentials.hpp"

#include <algorithm>
#include <stdexcept>

#include "input/file.hpp"
#include "kube/exec_plugin.hpp"

namespace giveway::kube {
namespace {

// A token goes into a header as it is, where a line break would start another.
std::shared_ptr<const Credentials> checked(Credentials credentials, const std::string& origin) {
  if (!std::ranges::all_of(credentials.token, [](char c) { return c >= ' ' && c <= '~'; })) {
    throw std::runtime_error("the token from " + origin + " must be one line of ASCII");
  }
  return std::make_shared<const Credentials>(std::move(credentials));
}

bool expired(const Credentials& credentials) {
  return credentials.expiry &&
         *credentials.expiry <= std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now());
}

}  // namespace

std::shared_ptr<const Credentials> CredentialSource::current(const std::stop_token& stop) {
  if (!config_.tokenFile.empty()) {
    std::string token = input::readToken(config_.tokenFile);
    return checked({.token = std::move(token), .identity = config_.identity}, config_.tokenFile);
  }
  if (config_.exec && config_.token.empty() && !config_.identity) return fromPlugin(stop);
  return checked({.token = config_.token, .identity = config_.identity}, "the kubeconfig");
}

std::shared_ptr<const Credentials> CredentialSource::fromPlugin(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  if (!pluginEnded_.wait(lock, stop, [this] { return !pluginRunning_; }))
    throw std::runtime_error("cancelled");
  if (cached_ && !expired(*cached_)) return cached_;

  // The lock is not held meanwhile, so that other callers can still be cancelled.
  pluginRunning_ = true;
  lock.unlock();
  const auto finish = [&](std::shared_ptr<const Credentials> result) {
    lock.lock();
    cached_ = std::move(result);
    pluginRunning_ = false;
    pluginEnded_.notify_all();
  };
  try {
    finish(checked(runExecPlugin(config_, stop), config_.exec->command));
  } catch (...) {
    finish(nullptr);
    throw;
  }
  return cached_;
}

void CredentialSource::discard(const std::shared_ptr<const Credentials>& refused) {
  const std::lock_guard lock(mutex_);
  if (cached_ == refused) cached_.reset();
}

}  // namespace giveway::kube
