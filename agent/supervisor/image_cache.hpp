// One user's converted images on one node. All of this runs as that user, so that an image is never opened
// with the agent's rights, and nobody else can alter it.
#pragma once

#include <functional>
#include <string>

#include "agent/system/posix.hpp"
#include "api/units.hpp"

namespace giveway::agent {

struct CachedImage {
  Path sandbox;
  Descriptor inUse;  // it is not evicted while this is open
};

class ImageCache {
 public:
  // Makes a sandbox folder, with a scratch folder to work in.
  using Convert = std::function<void(const Path& sandbox, const Path& scratch)>;

  ImageCache(Path folder, Bytes limit) : folder_(std::move(folder)), limit_(limit) {}

  // Converts only if no run has before. A run that wants the same image meanwhile waits, unless
  // that one is frozen.
  CachedImage obtain(const std::string& identity, const Convert& convert) const;

 private:
  void add(const Path& entry, const Convert& convert) const;
  void evict() const;

  Path folder_;
  Bytes limit_;
};

}  // namespace giveway::agent
