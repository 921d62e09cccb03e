// The operator's logic: objects and agents' messages in, statuses and assignments out. It does no I/O of its
// own.
//
// Use: any number of calls that bring news, then work().
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <variant>

#include "api/change.hpp"
#include "operator/controller/context.hpp"

namespace giveway::controller {

struct Removed {
  std::string uid;
};
struct Unreadable {
  std::string plural;
  api::Metadata metadata;
  std::string error;
};
struct Placeholder {
  api::Pod pod;
};
// Not a Removed, which its node's watch also brings when it has only ended.
struct PlaceholderGone {
  std::string uid;
};
struct PodsListed {
  std::string node;
};
using Change = std::variant<api::Job, api::Tier, api::Account, api::Node, api::Reservation, api::UnixUser,
                            api::JobRequest, api::Pool, api::License, api::KubeNode, api::Pod, Placeholder,
                            PlaceholderGone, PodsListed, Removed, Unreadable>;

class Controller {
 public:
  Controller(const Settings& settings, Store& store, Database& database, const Clock& clock, Metrics& metrics,
             Mailer* mailer = nullptr);
  ~Controller();

  // List objects only once this operator has a term, so that the lists hold all that earlier leaders wrote.
  const Leadership& leadership() const;
  void observe(Change change);
  void allListed();  // every object that existed at the start has been observed

  bool hasStarted() const;
  bool acceptsAgents() const;
  bool willAcceptAgents() const { return !hasStarted() && leadership().holds(); }  // once it has listed all
  void heard(Link& link, const std::optional<net::CertificateFacts>& peer, const api::Message& message);
  void closed(Link& link);

  Duration work();  // returns how long it can wait if no news comes
  Gauges gauges();
  void askAtPort(const std::string& question, const std::string& token, const Reply& reply);
  void checkInvariants() const;  // of the core, for tests

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace giveway::controller
