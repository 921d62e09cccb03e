// Where a supervisor accepts steps: a Unix socket for the run's own processes, and a TLS port for its other
// nodes.
#pragma once

#include <list>
#include <optional>

#include "agent/steps/coordinator.hpp"
#include "agent/steps/task_host.hpp"

namespace giveway::agent::steps {

class Service {
 public:
  Service(net::EventLoop& loop, Workload& workload,
          std::function<void(const api::Outcome&)> onEndingElsewhere,
          std::function<void(const api::Step&)> onStep);

  int port() const { return port_; }  // a run of one node has none
  void open();                        // tasks can start from now on
  void setPeers(const std::vector<api::Peer>& peers);
  bool hasTasks() const;                       // on this node, or on any for a step that was started here
  void signalTasks(int number);                // on this node
  void signalOtherNodes(int number);           // their tasks of the steps that were started here
  void announce(const api::Outcome& outcome);  // tells the steps that this part of the run is stopping
  void close(net::Callback onClosed);          // once the last output has gone out

 private:
  bool isReady() const { return open_ && (port_ == 0 || !peers_.empty()); }
  void listen();
  void followCertificate();
  void watchSocket();
  void acceptSrun();
  void admitCallers();
  void host(std::unique_ptr<net::Channel> channel);
  void startWaitingSoon();
  std::unique_ptr<net::Channel> connect(int rank);

  net::EventLoop& loop_;
  Workload& workload_;
  const api::RunSpec& run_;
  Allocation allocation_;
  Coordinator::Surroundings surroundings_;
  Descriptor socket_;
  std::optional<net::DescriptorWatch> socketWatch_;
  std::optional<net::TlsListener> listener_;
  std::uint16_t port_ = 0;
  std::string certificate_;  // that the listener shows
  std::vector<api::Peer> peers_;
  bool open_ = false;
  int nextStep_ = 0;
  net::Timer startTimer_;
  net::Timer renewalTimer_;
  std::vector<std::unique_ptr<net::Channel>> callers_;  // until the peers are known
  std::list<std::unique_ptr<Coordinator>> steps_;
  std::list<std::unique_ptr<TaskHost>> hosts_;
  net::Callback onClosed_;
};

}  // namespace giveway::agent::steps
