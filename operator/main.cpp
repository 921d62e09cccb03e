#include <csignal>
#include <filesystem>
#include <iostream>

#include "api/base64.hpp"
#include "api/calls.hpp"
#include "api/version.hpp"
#include "input/file.hpp"
#include "log/log.hpp"
#include "operator/adapters/agent_port.hpp"
#include "operator/adapters/api_server.hpp"
#include "operator/adapters/credentials.hpp"
#include "operator/adapters/database_threads.hpp"
#include "operator/adapters/view_port.hpp"
#include "operator/options.hpp"

namespace giveway::controller {
namespace {

class SystemClock : public Clock {
 public:
  Time wall() const override { return std::chrono::floor<Duration>(std::chrono::system_clock::now()); }
  Time steady() const override {
    return Time{std::chrono::floor<Duration>(std::chrono::steady_clock::now().time_since_epoch())};
  }
};

// The operator makes its own certificate at each start, so there is none to keep or to renew.
net::Identity makeIdentity(const Options& options) {
  const std::string key = net::generateKey();
  return {net::issueCertificate(options.settings.authority, net::publicKeyOf(key),
                                {api::kOperatorName, api::kOperatorUnit}, std::chrono::years{10},
                                options.logsHosts),
          key};
}

// A name that no other living operator has: only one process can listen at an address in one network
// namespace of one running kernel.
std::string candidateName(const std::string& listen) {
  const std::string place = input::readText("/proc/sys/kernel/random/boot_id") +
                            std::filesystem::read_symlink("/proc/self/ns/net").string();
  return input::trimmed(input::readText("/proc/sys/kernel/hostname")) + "_" +
         net::deriveSecret(place, listen).substr(0, 16);
}

bool knowsPassword(const net::HttpRequest& request, const std::string& password) {
  const auto given = request.headers.find("authorization");
  return password.empty() ||
         (given != request.headers.end() &&
          net::sameSecret(given->second, "Basic " + api::toBase64("giveway:" + password)));
}

class Operator {
 public:
  Operator(const Options& options, const kube::Config& config, const net::Identity& identity)
      : space_(options.settings.space),
        apiServer_(loop_, config, metrics_, [this] { wake(); }),
        database_(loop_, options.history, [this] { wake(); }),
        mail_(loop_, options.mail, [this] { wake(); }),
        controller_(options.settings, apiServer_, database_, clock_, metrics_,
                    options.mail.url.empty() ? nullptr : &mail_),
        agents_(loop_, net::parseEndpoint(options.listen), {options.settings.authority.certificate, identity},
                controller_, switchboard_, [this] { wake(); }),
        probes_(
            loop_, net::parseEndpoint(options.metricsListen),
            [this, &options](const net::HttpRequest& request, const net::Respond& respond) {
              if (!knowsPassword(request, options.metricsPassword))
                return respond({401, "give the password of --metrics-password-file, as the user giveway\n"});
              respond(request.body ? net::Page{405, "only GET is served\n"} : serve(request.path));
            }),
        views_(
            loop_, net::parseEndpoint(options.logsListen),
            [this](const net::HttpRequest& request, const net::Respond& respond) {
              if (request.path == api::kTunnelPath) return serveTunnel(switchboard_, request, respond);
              serveViews(controller_, request, respond);
              wake();
            },
            identity) {}

  // Whatever is not recorded at a stop is worked out again at the next start, as after a crash.
  void run() {
    for (const int signal : {SIGTERM, SIGINT}) loop_.onSignal(signal, [this] { loop_.stop(); });
    wake();
    loop_.run();
  }

  std::optional<Request> resignation() const {
    return controller_.leadership().holds() ? std::optional(controller_.leadership().resignation())
                                            : std::nullopt;
  }

 private:
  // Posts one call of work(), which serves all the changes and messages that arrive before it runs.
  void wake() {
    if (std::exchange(workPosted_, true)) return;
    loop_.post([this] {
      workPosted_ = false;
      if (controller_.leadership().isDeposed())
        throw std::runtime_error(
            "another operator has taken the Lease, or etcd was restored; start this one again");
      if (controller_.leadership().term() != 0) apiServer_.watchFor(controller_, space_);
      timer_.after(controller_.work(), [this] { wake(); });
      agents_.settleEarlyConnections();
    });
  }

  net::Page serve(const std::string& path) {
    if (path == "/metrics") {
      Gauges gauges = controller_.gauges();
      gauges.tunnels = switchboard_.size();
      return {200, metrics_.render(gauges), "text/plain; version=0.0.4; charset=utf-8"};
    }
    if (path == "/healthz") return {200, "ok\n"};
    if (path != "/readyz") return {404, "try /metrics, /healthz or /readyz\n"};
    if (controller_.leadership().isStandingBy()) return {200, "standing by\n"};
    return controller_.hasStarted() ? net::Page{200, "ok\n"}
                                    : net::Page{503, "still reading from the API server\n"};
  }

  std::string space_;
  net::EventLoop loop_;
  net::Timer timer_{loop_};
  bool workPosted_ = false;
  SystemClock clock_;
  Metrics metrics_;
  ApiServer apiServer_;
  DatabaseThreads database_;
  MailThread mail_;
  Controller controller_;
  Switchboard switchboard_{loop_};
  AgentPort agents_;
  net::HttpServer probes_;
  net::HttpServer views_;
};

// Returns the request that gives up the Lease, to be sent only after this operator's connections have closed.
std::optional<Request> operate(const Options& options, const kube::Config& config) {
  Operator running(options, config, makeIdentity(options));
  running.run();
  return running.resignation();
}

int run(int count, char** arguments) {
  auto parsed = parseOptions(count, arguments);
  if (const int* exitCode = std::get_if<int>(&parsed)) return *exitCode;
  auto& options = std::get<Options>(parsed);
  log::start(options.logLevel);
  const kube::Config config = kube::loadConfig(options.kubeconfig, options.kubeContext);
  if (options.settings.space.empty()) options.settings.space = config.space;
  log::info("starting", {{"version", version()}, {"server", config.server}});
  options.settings.candidate.identity = candidateName(options.listen);
  if (!options.credentialsSecret.empty()) {
    kube::Client client(config);
    loadCredentials(client, options.credentialsSecret, options.settings);
  }
  if (const std::optional<Request> resignation = operate(options, config)) {
    const kube::Reply reply = kube::Client(config).replace(resignation->object, resignation->body);
    if (!reply.ok()) log::warning("a standby must wait for the Lease to run out", {{"error", reply.error}});
  }
  log::info("stopped; jobs run on");
  return 0;
}

}  // namespace
}  // namespace giveway::controller

int main(int count, char** arguments) {
  try {
    const int exitCode = giveway::controller::run(count, arguments);
    std::cout.flush();
    std::quick_exit(exitCode);
  } catch (const std::exception& error) {
    std::cerr << "giveway-operator: " << error.what() << "\n";
    std::quick_exit(1);
  }
}
