// The key to which sbatch seals its caller's variables. It is in a Secret of its own, so that it outlives a
// change of the authority, and its public half is in the ConfigMap that every user may read.
#pragma once

#include <deque>
#include <string>

#include "api/job.hpp"
#include "net/sealing.hpp"
#include "operator/ports.hpp"

namespace giveway::controller {

class SealingKey {
 public:
  // The authority's certificate is published too, for commands that reach the operator directly.
  SealingKey(Store& store, const Clock& clock, std::string space, std::string authority);

  bool isKnown() const { return known_; }
  std::string viewToken() const;  // published beside the key
  std::string administratorsPass() const;
  std::string passFor(const std::string& space) const;
  bool isPassFor(const std::string& space, const std::string& pass) const;
  std::string seal(const std::string& space, const std::string& variables);  // from and to base64
  std::string open(const api::Job& job);  // its spec.sealedEnv, in base64 again; throws std::runtime_error

  // Makes the key if there is none, and puts back what someone has deleted. Returns when to call it again, on
  // the steady clock.
  Time work();

 private:
  void adopt(net::Identity identity);
  void readSecret(const Answer& answer);
  void createSecret();
  void publish();
  void remember(const std::string& space, const std::string& sealed, const std::string& variables);
  void finish(const kube::Reply& reply);

  Store& store_;
  const Clock& clock_;
  kube::ObjectRef secret_;
  std::string authority_;
  net::Identity identity_;
  std::optional<net::Sealer> sealer_;
  bool known_ = false;
  bool busy_ = false;
  Time nextLook_{};
  std::string complaint_;  // that was last logged
  struct Opened {
    std::string space;
    std::string sealed;
    std::string variables;
  };
  std::deque<Opened> recent_;  // for a job that starts as soon as it is stored, and for an array's next task
};

}  // namespace giveway::controller
