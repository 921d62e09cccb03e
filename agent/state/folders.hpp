// Where things are in the agent's two folders.
#pragma once

#include "agent/system/posix.hpp"
#include "api/calls.hpp"
#include "api/protocol.hpp"

namespace giveway::agent {

struct RunFolder {
  Path path;

  Path launch() const { return path / "launch.json"; }
  Path status() const { return path / "status.json"; }
  Path fate() const { return path / "fate.json"; }
  Path control() const { return path / "control"; }
  Path door() const { return path / "door"; }            // a socket, at which the agent asks for tickets
  Path steps() const { return path / "steps"; }          // a line when each begins, and one when it ends
  Path lastWords() const { return path / "error"; }      // of a supervisor that failed
  Path criu() const { return path / "criu"; }            // for its log
  Path criuAtWork() const { return criu() / "busy"; }    // it has the run's processes in its hands
  Path restored() const { return criu() / "restored"; }  // CRIU makes this just before it lets them go on
  Path dumpDamaged() const { return path / "damaged"; }
  Path privateTmp() const { return path / "tmp"; }  // a link to the folder that has its /tmp

  // Of a run that was to be restored.
  bool dumpIsStillGood() const {
    return !std::filesystem::exists(restored()) && !std::filesystem::exists(dumpDamaged());
  }
};

// Only the agent's user can read these files.
struct StateFolder {
  Path path;

  Path format() const { return path / "format"; }
  Path key() const { return path / "node.key"; }
  Path certificate() const { return path / "node.crt"; }
  Path ledger() const { return path / "ledger.json"; }
  Path belongings() const { return path / "belongings"; }  // cgroups and folders elsewhere, one on each line
  Path runs() const { return path / "runs"; }
  RunFolder draftRun() const { return {runs() / "draft"}; }
  RunFolder run(const api::RunKey& key) const { return {runs() / key.text()}; }
};

// Jobs' users can reach these files: scripts, images, commands and the socket.
struct SpoolFolder {
  Path path;

  Path programs() const { return path / "bin"; }
  Path srun() const { return programs() / "srun"; }
  Path client() const { return programs() / "giveway-client"; }
  // For the end of PATH, so that an installed `giveway`, which can also use a kubeconfig, comes first.
  static constexpr const char* kLast = "last";
  Path lastPrograms() const { return programs() / kLast; }
  Path socket() const { return programs() / api::kSocketName; }  // there, so that jobs in images see it too
  Path images() const { return path / "images"; }
  Path jobs() const { return path / "jobs"; }
  Path job(const api::RunKey& key) const { return jobs() / key.text(); }
};

}  // namespace giveway::agent
