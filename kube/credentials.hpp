// The credentials to show now, wherever a Config says that they come from.
#pragma once

#include <chrono>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>

#include "kube/config.hpp"

namespace giveway::kube {

struct Credentials {
  std::string token;
  std::optional<net::Identity> identity;
  std::optional<std::chrono::sys_seconds> expiry;
};

// Safe to share between threads. However many of them need a plugin's answer, it runs once.
class CredentialSource {
 public:
  explicit CredentialSource(Config config) : config_(std::move(config)) {}

  std::shared_ptr<const Credentials> current(const std::stop_token& stop);  // throws std::runtime_error
  void discard(const std::shared_ptr<const Credentials>& refused);

 private:
  std::shared_ptr<const Credentials> fromPlugin(const std::stop_token& stop);

  const Config config_;
  std::mutex mutex_;
  std::condition_variable_any pluginEnded_;
  bool pluginRunning_ = false;
  std::shared_ptr<const Credentials> cached_;
};

}  // namespace giveway::kube
