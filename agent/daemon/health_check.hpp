// Runs the site's health check again and again.
#pragma once

#include <functional>
#include <optional>

#include "agent/state/records.hpp"
#include "agent/system/site_program.hpp"
#include "net/event_loop.hpp"

namespace giveway::agent {

class HealthCheck {
 public:
  // `onResult` gets a sentence on what is wrong, or nothing.
  HealthCheck(net::EventLoop& loop, SiteProgram program, Duration interval, const std::string& node,
              std::function<void(const std::string&)> onResult);
  HealthCheck(const HealthCheck&) = delete;
  HealthCheck& operator=(const HealthCheck&) = delete;
  ~HealthCheck();

 private:
  void start();
  void spawn();
  void hearExit();
  void giveUp();
  void fail(const std::string& how);

  net::EventLoop& loop_;
  SiteProgram program_;
  Duration interval_;
  std::vector<std::string> environment_;
  std::function<void(const std::string&)> onResult_;
  pid_t process_ = 0;
  bool wasKilled_ = false;
  Descriptor exit_;
  std::optional<net::DescriptorWatch> watch_;
  std::optional<Transcript> transcript_;
  net::Timer timer_{loop_};
};

}  // namespace giveway::agent
