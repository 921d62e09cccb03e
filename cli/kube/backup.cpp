// giveway backup and restore.
#include <fmt/format.h>

#include <set>

#include "api/json.hpp"
#include "api/protocol.hpp"
#include "cli/client/cluster.hpp"
#include "cli/kube/backup_file.hpp"
#include "cli/kube/kube_gateway.hpp"
#include "kube/pause.hpp"
#include "net/https_client.hpp"

namespace giveway::cli {
namespace {

using nlohmann::json;

constexpr std::array kKeptKinds{"jobtiers",     "computepools", "licenses",  "accounts",
                                "computenodes", "reservations", "unixusers", "preemptiblejobs"};
constexpr std::size_t kLargestImport = 400 << 10;  // escapes may double it
constexpr const char* kRestorer = "giveway-restore";
constexpr int kRestorersLeaseSeconds = 30;

kube::Kind kindOf(const std::string& plural) {
  return contains({"namespaces", "secrets", "configmaps"}, plural) ? kube::Kind{"v1", plural}
                                                                   : kindNamed(plural);
}

kube::ObjectRef leaseIn(const std::string& space) {
  return {{"coordination.k8s.io/v1", "leases"}, space, api::kOperatorName};
}

std::string textAt(const json& object, const char* pointer) {
  return object.value(json::json_pointer(pointer), "");
}
std::string identityOf(const json& object) {
  return valueOr(textAt(object, "/status/firstUid"), textAt(object, "/metadata/uid"));
}

void forEachObject(kube::Client& client, const std::string& plural, const std::string& space,
                   const std::function<void(json&)>& take) {
  std::string next;
  do {
    json page =
        bodyOf(client.listIn(kindOf(plural), space, "limit=500&continue=" + net::percentEncode(next)));
    for (json& item : page.at("items")) take(item);
    next = page.at("metadata").value("continue", "");
  } while (!next.empty());
}

// While it holds the Lease, no operator acts on a cluster that is half restored.
class Restorer {
 public:
  Restorer(kube::Client& client, std::string space, std::string mark)
      : client_(client), space_(std::move(space)), mark_(std::move(mark)) {}

  void takeLease() {
    const json spec = bodyOf(client_.get(leaseIn(space_))).at("spec");
    writeLease(kRestorer);
    const auto until = std::chrono::steady_clock::now() +
                       std::chrono::seconds{spec.value("leaseDurationSeconds", 0)} * 2 / 3;
    for (; std::chrono::steady_clock::now() < until; keepLease()) kube::pause(Duration{100}, {});
  }

  void giveLeaseUp() { writeLease(""); }

  void put(const std::string& plural, json& object) {
    keepLease();
    const bool isOperators = plural == "secrets" || plural == "configmaps";
    const kube::ObjectRef place{kindOf(plural), isOperators ? space_ : textAt(object, "/metadata/namespace"),
                                textAt(object, "/metadata/name")};
    const std::string identity = identityOf(object);
    const kube::Reply stored = client_.get(place);
    const bool isMissing = stored.status == api::status::kNotFound;
    json live = isMissing ? create(place, object, identity) : bodyOf(stored);
    if (isOperators) return putData(place, object, live);
    if (plural == "namespaces" || identityOf(live) == identity) return;

    if (plural == "preemptiblejobs" && live["metadata"]["annotations"][api::kRestoredAnnotation] != identity)
      return notes_.push_back(
          fmt::format("The job {}/{} is left out: another has its name.", place.space, place.name));
    if (!isMissing && plural != "preemptiblejobs" && live["spec"] != object["spec"]) {
      live["spec"] = object["spec"];
      requireSuccess(client_.replace(place, live.dump()));
    }
    // An agent that has joined anew has a certificate for the node that is there.
    const bool isClaimed = !textAt(live, "/status/keyFingerprint").empty();
    if (!contains({"accounts", "computenodes", "preemptiblejobs"}, plural) || isClaimed) return;
    json& status = object["status"];
    status["firstUid"] = identity;
    // A job's age and an account's seniority count from it.
    if (plural != "computenodes")
      status.emplace("firstCreationTimestamp", textAt(object, "/metadata/creationTimestamp"));
    requireSuccess(client_.jsonPatchStatus(
        place, json::array({{{"op", "add"}, {"path", "/status"}, {"value", object["status"]}}}).dump()));
  }

  Words notes() const {
    Words notes{
        fmt::format("It has made {} again; those that were there have stayed.", countOf(made_, "object"))};
    notes.insert(notes.end(), notes_.begin(), notes_.end());
    return notes;
  }

 private:
  json create(const kube::ObjectRef& place, const json& object, const std::string& identity) {
    json manifest = object;
    manifest.erase("status");
    manifest["metadata"] = {{"name", place.name}};
    for (const char* key : {"labels", "annotations"})
      manifest["metadata"][key] = object.at("metadata").value(key, json::object());
    if (place.kind.plural == "preemptiblejobs")
      manifest["metadata"]["annotations"][api::kRestoredAnnotation] = identity;
    ++made_;
    return bodyOf(client_.create(place.kind, place.space, manifest.dump()));
  }

  void putData(const kube::ObjectRef& place, json& object, json& live) {
    if (place.kind.plural == "configmaps") {
      const auto nextIdOf = [](const json& state) { return std::stoll(textAt(state, "/data/nextJobId")); };
      object["data"]["nextJobId"] = std::to_string(std::max(nextIdOf(object), nextIdOf(live)));
    }
    if (live["data"] == object["data"]) return;
    live["data"] = object["data"];
    requireSuccess(client_.replace(place, live.dump()));
    if (place.kind.plural == "secrets" && place.name != "giveway-sealing")
      notes_.push_back(
          fmt::format("The Secret {} has changed: restart the operator and the agents.", place.name));
  }

  void keepLease() {
    if (std::chrono::steady_clock::now() > renewedAt_ + std::chrono::seconds{kRestorersLeaseSeconds} / 6)
      writeLease(kRestorer);
  }

  // With the backup's mark, the next operator asks the history for all that has happened since.
  void writeLease(const std::string& holder) {
    const json annotations{{api::kMarkAnnotation, mark_},
                           {api::kRestoredAnnotation, "true"},
                           {"giveway.dev/follows", randomLetters(8)}};
    requireSuccess(client_.mergePatch(
        leaseIn(space_),
        json{{"metadata", {{"annotations", annotations}}},
             {"spec", {{"holderIdentity", holder}, {"leaseDurationSeconds", kRestorersLeaseSeconds}}}}
            .dump()));
    renewedAt_ = std::chrono::steady_clock::now();
  }

  kube::Client& client_;
  std::string space_;
  std::string mark_;
  std::chrono::steady_clock::time_point renewedAt_;
  std::int64_t made_ = 0;
  Words notes_;
};

}  // namespace

std::string KubeGateway::requireAdministrator() {
  if (published()[api::kNamespaceKey].empty())
    throw std::runtime_error("the operator has yet to run, or is older than this program");
  if (!proveAdministrator())
    throw Forbidden("that takes an administrator's kubeconfig, which may read the operator's Secrets");
  return published()[api::kNamespaceKey];
}

// The mark is read first and the history last, so that the history has whatever the objects lack.
Words KubeGateway::backUp(const std::string& file) {
  const std::string space = requireAdministrator();
  json state = bodyOf(client_.get({kindOf("configmaps"), space, "giveway-state"}));
  BackupWriter writer(file,
                      {{"time", formatTime(now())},
                       {"installation", textAt(state, "/data/installation")},
                       {"mark", api::read<api::Metadata>(bodyOf(client_.get(leaseIn(space))).at("metadata"))
                                    .annotations[api::kMarkAnnotation]}});
  std::int64_t objects = 0;
  const auto keep = [&](const std::string& plural, json& object) {
    json& metadata = object["metadata"];
    const bool isApplied = std::ranges::any_of(metadata["managedFields"], [](const json& manager) {
      return manager.value("operation", "") == "Apply";
    });
    if (isApplied && metadata.contains("annotations"))
      metadata["annotations"].erase(api::kSubmissionAnnotation);
    metadata.erase("managedFields");
    if (metadata.contains("deletionTimestamp")) return;
    writer.add({{"plural", plural}, {"object", object}});
    ++objects;
  };
  keep("configmaps", state);
  forEachObject(client_, "secrets", space, [&](json& secret) {
    secret.update({{"apiVersion", "v1"}, {"kind", "Secret"}});
    if (secret["type"] == "Opaque" && textAt(secret, "/metadata/name").starts_with("giveway-"))
      keep("secrets", secret);
  });
  std::set<std::string> spaces{""};
  for (const char* plural : kKeptKinds) {
    forEachObject(client_, plural, "", [&](json& object) {
      if (const std::string own = textAt(object, "/metadata/namespace"); spaces.insert(own).second) {
        json found = bodyOf(client_.get({kindOf("namespaces"), "", own}));
        keep("namespaces", found);
      }
      keep(plural, object);
    });
  }
  std::int64_t rows = 0;
  api::ExportHistory call;
  do {
    const api::View page = askHistory(call, Reach::Anyones);
    if (!page.notice.empty()) throw NoHistory(page.notice);
    for (const std::string& row : page.rows) writer.add({{"row", row}});
    rows += std::ssize(page.rows);
    call.after = page.more;
  } while (!call.after.empty());
  writer.finish();
  return {fmt::format("{} has {} and {} of history. It holds keys: keep it as secret as they are.", file,
                      countOf(objects, "object"), countOf(rows, "row"))};
}

Words KubeGateway::restore(const std::string& file) {
  const json head = readBackup(file, [](json& /*line*/) {});
  const std::string space = requireAdministrator();
  const json state = bodyOf(client_.get({kindOf("configmaps"), space, "giveway-state"}));
  if (textAt(state, "/data/installation") != textAt(head, "/installation") &&
      !bodyOf(client_.listIn(jobKind(), "", "limit=1")).at("items").empty())
    throw InputError(
        "this is another installation than the backup's, and has jobs of its own, whose ids would collide; "
        "delete them first");

  api::ImportHistory call;
  std::size_t bytes = 0;
  std::int64_t oversized = 0;
  readBackup(file, [&](json& line) {
    if (!line.contains("row")) return;
    const std::string row = line["row"];
    if (line["row"].dump().size() > 2 * kLargestImport) return void(++oversized);
    bytes += row.size();
    if (bytes > kLargestImport) {
      askHistory(std::exchange(call, {}), Reach::Anyones);
      bytes = row.size();
    }
    call.rows.push_back(row);
  });
  askHistory(call, Reach::Anyones);

  Restorer restorer(client_, space, head.at("mark"));
  restorer.takeLease();
  readBackup(file, [&](json& line) {
    if (line.contains("object")) restorer.put(line.at("plural"), line["object"]);
  });
  restorer.giveLeaseUp();
  Words notes = restorer.notes();
  if (oversized > 0)
    notes.push_back("Too large for the history, and left out: " + countOf(oversized, "row") + ".");
  notes.emplace_back(
      "The operator has exited, to read everything anew. Start it again, unless Kubernetes or systemd does.");
  return notes;
}

}  // namespace giveway::cli
