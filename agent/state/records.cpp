#include "agent/state/records.hpp"

#include "api/protocol_fields.hpp"

namespace giveway::agent {

template <class Visitor>
void fields(Visitor& field, CgroupFolders& value) {
  field("unified", value.unified);
  field("memory", value.memory);
  field("pids", value.pids);
  field("cpu", value.cpu);
  field("cpuset", value.cpuset);
  field("devices", value.devices);
}

template <class Visitor>
void fields(Visitor& field, Device& value) {
  field("major", value.major);
  field("minor", value.minor);
}

template <class Visitor>
void fields(Visitor& field, SiteProgram& value) {
  field("path", value.path);
  field("timeoutMillis", api::Millis{{value.timeout}});
}

template <class Visitor>
void fields(Visitor& field, Site& value) {
  field("bootId", value.bootId);
  field("stateFolder", value.stateFolder);
  field("spoolFolder", value.spoolFolder);
  field("authority", value.authority);
  field("apptainer", value.apptainer);
  field("imageCacheSize", value.imageCacheSize);
  field("maxProcesses", value.maxProcesses);
  field("hasGpus", value.hasGpus);
  field("cgroup", value.cgroup);
  field("killTimeoutMillis", api::Millis{{value.killTimeout}});
  field("allowSetuid", value.allowSetuid);
  field("skopeo", value.skopeo);
  field("privateSharedMemory", value.privateSharedMemory);
  field("checkpointFolder", value.checkpointFolder);
  field("checkpointId", value.checkpointId);
  field("checkpointSize", value.checkpointSize);
  field("criu", value.criu);
  field("tar", value.tar);
  field("prolog", value.prolog);
  field("epilog", value.epilog);
  field("privateTmp", value.privateTmp);
  field("confinesDevices", value.confinesDevices);
}

template <class Visitor>
void fields(Visitor& field, Command& value) {
  field("order", value.order, api::Presence::Required);
  field("cores", value.cores);
  field("leaseUntilMillis", api::Millis{{value.leaseUntil}});
  field("memoryGrant", value.memoryGrant);
  field("signal", value.signal);
  field("stepSignal", value.stepSignal);
  field("inTouchSinceMillis", api::Millis{{value.inTouchSince}});
  field("installation", value.installation);
  field("serial", value.serial);
}

template <class Visitor>
void fields(Visitor& field, Launch& value) {
  field("key", value.key, api::Presence::Required);
  field("spec", value.spec, api::Presence::Required);
  field("installation", value.installation);
  field("address", value.address);
  field("gpus", value.gpus);
  field("gpuUuids", value.gpuUuids);
  field("deniedDevices", value.deniedDevices);
  field("gpuNearCpus", value.gpuNearCpus);
  field("command", value.command);
  field("site", value.site);
  field("witness", value.witness);
}

template <class Visitor>
void fields(Visitor& field, Status& value) {
  field("state", value.state, api::Presence::Required);
  field("counting", value.counting);
  field("atMillis", api::Millis{{value.at}});
  field("cores", value.cores);
  field("serial", value.serial);
  field("supervisor", value.supervisor);
  field("lingering", value.lingering);
  field("keptMemory", value.keptMemory);
  field("result", value.result);
}

template <class Visitor>
void fields(Visitor& field, Ledger& value) {
  field("nodeUid", value.nodeUid);
  field("cpuSeconds", value.cpuSeconds);
  field("justSettled", value.justSettled);
  field("gpuSeconds", value.gpuSeconds);
  field("witness", value.witness);
}

template <class Visitor>
void fields(Visitor& field, DumpNote& value) {
  field("installation", value.installation);
  field("uid", value.uid);
  field("size", value.size);
  field("checksums", value.checksums);
}

template <class Record>
std::string toJson(const Record& record) {
  return api::toText(record);
}

template <class Record>
Record fromJson(const std::string& text) {
  return api::fromJson<Record>(api::parseJson(text));
}

template std::string toJson(const Command&);
template Command fromJson(const std::string&);
template std::string toJson(const Launch&);
template Launch fromJson(const std::string&);
template std::string toJson(const Status&);
template Status fromJson(const std::string&);
template std::string toJson(const Ledger&);
template Ledger fromJson(const std::string&);
template std::string toJson(const DumpNote&);
template DumpNote fromJson(const std::string&);
template std::string toJson(const api::Step&);
template api::Step fromJson(const std::string&);
template std::string toJson(const api::Fate&);
template api::Fate fromJson(const std::string&);
template std::string toJson(const api::ReadLog&);
template api::ReadLog fromJson(const std::string&);

}  // namespace giveway::agent
