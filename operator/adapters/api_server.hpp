// The controller's way to a real API server: threads that block on it, and hand their results to the loop.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "kube/informer.hpp"
#include "net/event_loop.hpp"
#include "operator/controller/controller.hpp"

namespace giveway::controller {

class ApiServer : public Store {
 public:
  // `onNews` is called on the loop after anything has been handed to the controller.
  ApiServer(net::EventLoop& loop, kube::Config config, Metrics& metrics, net::Callback onNews);
  ~ApiServer() override;

  void watchFor(Controller& controller);  // starts the informers; later calls do nothing
  void submit(Request request, std::function<void(const Answer&)> done) override;

 private:
  template <class Object>
  void watch(const kube::Kind& kind, Controller& controller);
  void serve(const std::stop_token& stop);
  Answer perform(const Request& request);

  net::EventLoop& loop_;
  kube::Client client_;
  Metrics& metrics_;
  net::Callback onNews_;
  std::set<std::string> listed_;

  std::mutex mutex_;
  std::condition_variable_any wakeUp_;
  std::deque<std::pair<Request, std::function<void(const Answer&)>>> requests_;
  std::vector<std::jthread> threads_;
  std::vector<std::unique_ptr<kube::Informer>> informers_;
};

}  // namespace giveway::controller
