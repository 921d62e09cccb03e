// How jobs take on a past that the history or the nodes know, and etcd does not.
#include "operator/controller/jobs.hpp"
#include "operator/controller/words.hpp"

namespace giveway::controller {

// A restore may also have forgotten that an ended job was requeued.
bool Jobs::knows(const api::RunKey& run) const {
  const auto entry = entries_.find(run.jobUid);
  if (entry == entries_.end()) return false;
  const api::JobStatus& status = entry->second.object.status;
  return !api::isFinal(status.phase) || run.attempt <= status.lastAttemptOnRecord();
}

std::set<std::string> Jobs::unfinishedUids() const {
  std::set<std::string> uids;
  for (const auto& [uid, entry] : entries_) {
    if (!api::isFinal(entry.object.status.phase)) uids.insert(uid);
  }
  return uids;
}

bool Jobs::catchUp(const api::Job& ended) {
  const auto entry = entries_.find(ended.metadata.uid);
  if (entry == entries_.end() || ended.status.revivals < entry->second.object.status.revivals) return false;
  adopt(entry->second, ended.status);
  return true;
}

void Jobs::catchUp(const std::vector<api::Attempt>& attempts) {
  std::map<std::string, std::vector<api::Attempt>> byJob;
  for (const api::Attempt& attempt : attempts) {
    if (entries_.contains(attempt.jobUid)) byJob[attempt.jobUid].push_back(attempt);
  }
  for (auto& [uid, ofJob] : byJob) {
    api::Job job = entries_.at(uid).object;
    try {
      const Lag lag = controller::catchUp(job, std::move(ofJob), context_.leadership.hasGoneBack());
      if (lag == Lag::OfRestore)
        context_.leadership.noticeGoingBack("an attempt of " + job.metadata.qualifiedName());
      if (lag != Lag::None) adopt(entries_.at(uid), std::move(job.status));
    } catch (const InputError& error) {
      unreadable(job.metadata, error.what());
    }
  }
}

// It has happened, so nodes may hear of it before it is on record.
void Jobs::adopt(Entry& entry, api::JobStatus status) {
  api::Job& job = entry.object;
  status.jobId = entry.id ? entry.id : status.jobId;
  std::tie(status.firstUid, status.firstCreationTimestamp) =
      std::tie(job.status.firstUid, job.status.firstCreationTimestamp);
  job.status = std::move(status);
  if (!entry.isUnreadable) caughtUp_.insert(job.metadata.uid);  // or all would wait for a record of it
  if (!entry.id) return;
  context_.changeCore().replace(job);
  runs_.forget(job.metadata.uid);
  recorded(entry);
  checkSources(entry);
  context_.recorder.writeEvenIfUnchanged(job.metadata.uid);  // only an answer takes it off caughtUp_
  mark(*entry.id, Urgency::Change);
}

}  // namespace giveway::controller
