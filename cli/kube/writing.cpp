// Submitting and changing with a kubeconfig.
#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "api/base64.hpp"
#include "api/json.hpp"
#include "cli/kube/kube_gateway.hpp"
#include "kube/pause.hpp"
#include "net/sealing.hpp"

namespace giveway::cli {
namespace {

constexpr int kMostConflicts = 200;  // a busy array's status changes often
constexpr Duration kPatienceForRequest = std::chrono::seconds{30};

}  // namespace

std::optional<api::Job> KubeGateway::create(api::Job job, const api::Variables& inherited,
                                            const std::stop_token& /*stop*/) {
  job.metadata.space = valueOr(job.metadata.space, space_);
  if (!inherited.empty()) {
    const std::string& certificate = published()[api::kSealingCertificateKey];
    if (certificate.empty()) {
      throw std::runtime_error(fmt::format(
          "your environment cannot be sealed, because the ConfigMap kube-public/giveway has no {}. The "
          "operator "
          "puts it there, so it has yet to run, or is older than this program. --export=NONE needs no key",
          api::kSealingCertificateKey));
    }
    job.spec.sealedEnv =
        api::toBase64(net::Sealer({certificate}).seal(job.metadata.space, api::packVariables(inherited)));
  }
  const kube::Reply reply =
      client_.create(jobKind(), job.metadata.space, api::manifestOf("PreemptibleJob", job));
  if (reply.status == api::status::kConflict) return std::nullopt;
  if (reply.error.find("unknown field \"spec.") != std::string::npos)
    throw std::runtime_error(
        reply.error +
        "; if the name is right, the cluster's CRDs are older than this program, and need an upgrade");
  return api::read<api::Job>(bodyOf(reply));
}

void KubeGateway::remove(const api::Job& job) {
  const kube::Reply reply = client_.remove(refOf(job), job.metadata.uid);
  if (reply.status != api::status::kNotFound) requireSuccess(reply);
}

kube::Reply KubeGateway::whoAmI() {
  return client_.create({"authentication.k8s.io/v1", "selfsubjectreviews"}, "",
                        R"({"apiVersion":"authentication.k8s.io/v1","kind":"SelfSubjectReview"})");
}

const std::string& KubeGateway::ownName() {
  if (!ownName_) ownName_ = bodyOf(whoAmI()).at("status").at("userInfo").value("username", "");
  return *ownName_;
}

void KubeGateway::change(const api::Job& job, const api::JobChange& change) {
  // Only the operator sends signals, and a job from its view has no version.
  if (job.metadata.resourceVersion.empty() || !change.signal.empty()) return request(job, change);
  // New values may rewrite its variables, which a list of jobs leaves out.
  const JobList stored =
      change.newValues.empty() || job.metadata.space != space_
          ? JobList{}
          : storedJobs({.space = job.metadata.space, .name = job.metadata.name, .whole = true});
  api::Job latest = !stored.jobs.empty() && stored.jobs.front().metadata.uid == job.metadata.uid
                        ? stored.jobs.front()
                        : job;
  for (int conflicts = 0; conflicts < kMostConflicts; ++conflicts) {
    const kube::Reply reply =
        client_.mergePatch(refOf(job), api::patchFor(latest, change, change.cancels() ? ownName() : ""));
    if (reply.status == api::status::kForbidden && job.metadata.space != space_) return request(job, change);
    if (reply.status != api::status::kConflict ||
        (change.cancelTasks.empty() && change.tasks.empty() && change.newValues.empty()))
      return requireSuccess(reply);
    const JobList fresh = storedJobs({.space = job.metadata.space, .name = job.metadata.name});
    if (fresh.jobs.empty() || fresh.jobs.front().metadata.uid != job.metadata.uid) return;
    latest = fresh.jobs.front();
  }
  throw std::runtime_error(fmt::format("the job {} keeps changing; try again", job.metadata.name));
}

std::optional<api::JobRequest::Status> KubeGateway::answerTo(const api::JobRequest::Spec& spec,
                                                             Duration patience) {
  const kube::ObjectRef object{kindNamed("jobrequests"), space_, "request-" + randomLetters(10)};
  nlohmann::json manifest =
      api::parseJson(api::manifestOf("JobRequest", api::JobRequest{{object.name, space_}, spec}));
  if (spec.pass) manifest["spec"] = {{"pass", true}};
  const kube::Reply created = client_.create(object.kind, space_, manifest.dump());
  if (created.status == api::status::kNotFound) throw Forbidden(created.error);  // there is no such namespace
  auto asked = api::read<api::JobRequest>(bodyOf(created));
  const auto deadline = std::chrono::steady_clock::now() + patience;
  for (Duration pause{5}; !asked.status.granted && std::chrono::steady_clock::now() < deadline;
       pause = std::min(pause * 2, Duration{100})) {
    kube::pause(pause, {});
    if (const kube::Reply reply = client_.get(object); reply.ok())
      asked = api::read<api::JobRequest>(bodyOf(reply));
  }
  client_.remove(object, asked.metadata.uid);  // or else the operator does
  return asked.status.granted ? std::optional(asked.status) : std::nullopt;
}

// A coordinator has no right to patch the job, since the API server would answer with all of it.
void KubeGateway::request(const api::Job& job, const api::JobChange& change) {
  if (!job.status.jobId) throw InputError("the job has no id yet");
  try {
    const auto answer = answerTo({*job.status.jobId, change}, kPatienceForRequest);
    if (!answer) throw std::runtime_error("the operator has not answered; the change may or may not be made");
    if (!*answer->granted) throw std::runtime_error(answer->message);
  } catch (const Forbidden&) {
    if (job.metadata.space == space_) throw;
    throw Forbidden(
        fmt::format("job {} is another user's, and you may make no JobRequest in {}, as a coordinator would",
                    number(*job.status.jobId), space_));
  }
}

// The UID keeps the change from another node that has taken the name since.
void KubeGateway::patchSpec(const api::Node& node, const std::string& patch) {
  requireSuccess(
      client_.mergePatch({kindNamed("computenodes"), "", node.metadata.name},
                         R"({"metadata":{"uid":")" + node.metadata.uid + R"("},"spec":)" + patch + "}"));
}

}  // namespace giveway::cli
