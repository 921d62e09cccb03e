// The folder of --checkpoint-dir, which several nodes may share. Only root can enter it.
//
//   id            a link, whose text tells this store from others
//   NAME/note     a DumpNote
//   NAME/...      what CRIU wrote, and the job's /dev/shm
#pragma once

#include "agent/state/records.hpp"
#include "agent/system/posix.hpp"

namespace giveway::agent {

struct DumpDamaged : std::runtime_error {
  using std::runtime_error::runtime_error;
};

class DumpStore {
 public:
  static std::string prepare(const Path& folder);  // makes it if need be, and returns its id

  // Throws unless the folder is still that store: it may have been unmounted, or moved by whoever owns one
  // above it. From then on it is reached by a descriptor, which programs inherit.
  DumpStore(const Path& folder, const std::string& id);

  std::vector<std::string> namesOf(const std::string& installation) const;
  void remove(const std::string& name) const;

  Path folderOf(const std::string& name) const { return folder_ / name; }

  // Each throws if all dumps together would then be larger than `most`.
  void begin(const std::string& name, const DumpNote& note, Bytes most) const;
  Bytes seal(const std::string& name, Bytes most) const;  // when it returns, the dump survives a power cut

  DumpNote verify(const std::string& name) const;  // throws DumpDamaged if that is certain

 private:
  std::optional<DumpNote> noteOf(const std::string& name) const;
  std::vector<std::string> names() const;
  void writeNote(const std::string& name, const DumpNote& note, Bytes most) const;

  Descriptor open_;
  Path folder_;
};

}  // namespace giveway::agent
