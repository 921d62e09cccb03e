// What the parts of the controller share.
#pragma once

#include <map>
#include <string>
#include <utility>

#include "net/certificates.hpp"
#include "operator/controller/metrics.hpp"
#include "operator/mail/post.hpp"
#include "operator/nodes/quarantine.hpp"
#include "operator/pods/neighbours.hpp"
#include "operator/scheduler/scheduler.hpp"
#include "operator/store/chronicle.hpp"
#include "operator/store/events.hpp"
#include "operator/store/installation.hpp"
#include "operator/store/leadership.hpp"
#include "operator/store/recorder.hpp"
#include "operator/store/sealing_key.hpp"
#include "operator/store/sources.hpp"

namespace giveway::controller {

struct PlaceholderSettings {
  std::string image = "registry.k8s.io/pause:3.10";
  std::vector<std::string> command;
};

struct Settings {
  std::string space;  // of the ConfigMap and the Lease
  Candidate candidate;
  net::Identity authority;
  std::string joinToken;
  std::string clusterName = api::kDefaultClusterName;
  Duration lease = std::chrono::minutes{5};
  Duration certificateLife = std::chrono::days{365};
  int mostWaitingJobs = 100'000;  // of one user
  Duration keepFinished = std::chrono::hours{1};
  int mostFinishedJobs = 10'000;
  scheduler::Settings scheduling;
  PlaceholderSettings placeholder;
  MailSettings mail;
};

struct Context {
  const Settings settings;
  Store& store;
  Database& database;
  const Clock& clock;
  Metrics& metrics;
  Mailer* mailer = nullptr;

  scheduler::Scheduler core{settings.scheduling};
  Recorder recorder{store, clock};
  Events events{store, clock};
  Post post{mailer, settings.mail, clock, events};
  Chronicle chronicle{database, clock};
  Quarantine quarantine{clock};
  Leadership leadership{store, clock, settings.space, settings.candidate};
  Installation installation{store, clock, settings.space};
  SealingKey sealingKey{store, clock, settings.space, settings.authority.certificate};
  Sources sources{store, clock, settings.space};
  Neighbours neighbours{store, settings.space};
  std::map<std::string, api::TierSpec> tiers{};    // deleted ones too, for the jobs that still run in them
  std::map<std::string, api::Tier> tierObjects{};  // by UID
  std::map<std::string, api::Reservation> reservations{};  // likewise
  std::map<std::string, api::Pool> pools{};
  std::map<std::string, api::License> licenses{};
  bool roundWanted = true;
  // Neither the history nor the nodes have yet had their chance to tell of a restore, so no order goes out.
  bool doubtsItsStore = true;

  api::Witness witness() const { return {installation.id(), leadership.mark(), installation.limit()}; }

  // For a call that may change what the core would decide.
  scheduler::Scheduler& changeCore() {
    roundWanted = true;
    return core;
  }
};

}  // namespace giveway::controller
