// The client and the informer against a real API server. GIVEWAY_TEST_KUBECONFIG names the kubeconfig of an
// administrator of one that can be thrown away.
#include <condition_variable>
#include <future>
#include <mutex>
#include <random>
#include <thread>

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "kube/client.hpp"
#include "kube/informer.hpp"
#include "tests/kube/scratch_folder.hpp"
#include "tests/net/authority.hpp"

namespace giveway::kube {
namespace {

using namespace std::chrono_literals;
using nlohmann::json;
using testing::ElementsAre;
using testing::HasSubstr;

const Kind configMaps{"v1", "configmaps"};
const Kind definitions{"apiextensions.k8s.io/v1", "customresourcedefinitions"};

Config adminConfig() {
  const char* path = std::getenv("GIVEWAY_TEST_KUBECONFIG");
  if (path == nullptr || *path == '\0') {
    throw std::runtime_error("set GIVEWAY_TEST_KUBECONFIG to the kubeconfig of a throw-away API server");
  }
  return loadConfig(path, "");
}

json bodyOf(const Reply& reply) {
  if (!reply.ok()) throw std::runtime_error(reply.error);
  return json::parse(reply.body);
}

// For what the server does in the background. Each try waits on a call to it.
void retryUntil(const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + 60s;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline)
      throw std::runtime_error("the condition never came true");
  }
}

// What an informer has said about one namespace. It can hold the informer up just after a list.
class Journal {
 public:
  explicit Journal(std::string space) : space_(std::move(space)) {}

  Informer::Handlers handlers() {
    return {.onChanged =
                [this](const json& object) {
                  const json& metadata = object.at("metadata");
                  if (metadata.value("namespace", "") != space_) return;
                  const std::string name = metadata.at("name");
                  if (name == "poison") throw std::runtime_error("cannot digest it");
                  names_[metadata.at("uid")] = name;
                  add("changed " + name);
                },
            .onRemoved =
                [this](const std::string& uid) {
                  if (names_.contains(uid)) add("removed " + names_[uid]);
                },
            .onSynced =
                [this] {
                  add("synced");
                  std::unique_lock lock(mutex_);
                  changed_.wait_for(lock, 60s, [this] { return !held_; });
                },
            .onError = [this](const std::string& error) { add("error " + error); }};
  }

  // The lines since the last call, once `last` is among them or time is up.
  std::vector<std::string> upTo(const std::string& last) {
    std::unique_lock lock(mutex_);
    const auto isLast = [&](const std::string& line) { return line.starts_with(last); };
    changed_.wait_for(lock, 60s, [&] { return std::ranges::any_of(lines_, isLast); });
    return std::exchange(lines_, {});
  }

  void hold(bool held) {
    const std::lock_guard lock(mutex_);
    held_ = held;
    changed_.notify_all();
  }

 private:
  void add(const std::string& line) {
    const std::lock_guard lock(mutex_);
    lines_.push_back(line);
    changed_.notify_all();
  }

  std::string space_;
  std::map<std::string, std::string> names_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<std::string> lines_;
  bool held_ = false;
};

struct Cluster : testing::Test {
  void SetUp() override {
    bodyOf(admin.create({"v1", "namespaces"}, "", json{{"metadata", {{"name", space}}}}.dump()));
  }

  json create(const Kind& kind, const std::string& name, json object = json::object()) {
    object["apiVersion"] = kind.apiVersion;
    object["metadata"]["name"] = name;
    return bodyOf(admin.create(kind, space, object.dump()));
  }

  void remove(const Kind& kind, const json& object) {
    bodyOf(admin.remove({kind, space, object["metadata"]["name"]}, object["metadata"]["uid"]));
  }

  // A kind of this test's own, which takes any content.
  Kind defineWidgets() {
    const std::string group = space + ".example.com";
    json definition = json::parse(R"({"spec": {
      "scope": "Namespaced", "names": {"plural": "widgets", "kind": "Widget"},
      "versions": [{"name": "v1", "served": true, "storage": true, "subresources": {"status": {}},
        "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}}}]}})");
    definition["metadata"]["name"] = "widgets." + group;
    definition["spec"]["group"] = group;
    bodyOf(admin.create(definitions, "", definition.dump()));
    Kind widgets{group + "/v1", "widgets"};
    retryUntil([&] { return admin.list(widgets, "resourceVersion=0").ok(); });
    return widgets;
  }

  std::string tokenOf(const std::string& account) {
    create({"v1", "serviceaccounts"}, account);
    const Kind requests{"v1", "serviceaccounts/" + account + "/token"};
    return bodyOf(admin.create(requests, space, R"({"spec": {}})"))["status"]["token"];
  }

  static Config withoutCredentials() {
    const Config admin = adminConfig();
    return {.server = admin.server, .serverName = admin.serverName, .authority = admin.authority};
  }

  static Reply whoAmI(Client& client) {
    return client.create({"authentication.k8s.io/v1", "selfsubjectreviews"}, "", "{}");
  }

  Client admin{adminConfig()};
  const std::string space = "test-" + std::to_string(std::random_device()());
  const json widget = {{"kind", "Widget"}};
  Journal journal{space};
};

TEST_F(Cluster, WritesAreGuardedByVersionAndUid) {
  const ObjectRef ref{configMaps, space, "a"};
  json object = create(configMaps, "a");
  object["data"]["k"] = "größe";
  EXPECT_EQ(admin.replace(ref, object.dump()).status, 200);
  EXPECT_EQ(bodyOf(admin.get(ref))["data"]["k"], "größe");
  EXPECT_EQ(admin.replace(ref, object.dump()).status, 409);
  EXPECT_EQ(admin.remove(ref, "another-uid").status, 409);
  EXPECT_EQ(admin.remove({configMaps, space, ""}, object["metadata"]["uid"]).status, 400);
  remove(configMaps, object);
  const Reply gone = admin.get(ref);
  EXPECT_EQ(gone.status, 404);
  EXPECT_THAT(gone.error, HasSubstr("configmaps \"a\" not found"));
  EXPECT_THAT(admin.get({configMaps, space, "a b?c"}).error, HasSubstr("\"a b?c\" not found"));
}

TEST_F(Cluster, APatchOfStatusIsAnsweredWithTheMetadataAlone) {
  const ObjectRef ref{defineWidgets(), space, "a"};
  create(ref.kind, "a", widget);
  json answer =
      bodyOf(admin.jsonPatchStatus(ref, R"([{"op": "add", "path": "/status", "value": {"n": 2}}])"));
  json stored = bodyOf(admin.get(ref));
  EXPECT_EQ(stored["status"]["n"], 2);
  EXPECT_EQ(answer["metadata"]["resourceVersion"], stored["metadata"]["resourceVersion"]);
  EXPECT_FALSE(answer.contains("status"));
  EXPECT_THAT(admin.jsonPatchStatus({ref.kind, space, "b"}, "[]").error, HasSubstr("\"b\" not found"));
}

TEST_F(Cluster, TheServerMustMatchTheAuthorityAndTheName) {
  Config foreign = adminConfig();
  foreign.authority = test::makeAuthority().certificate;
  Config system = adminConfig();
  system.authority.clear();
  Config misnamed = adminConfig();
  misnamed.serverName = "another.example.com";
  Config misnumbered = adminConfig();
  misnumbered.serverName = "127.9.9.9";
  for (const Config& config : {foreign, system, misnamed, misnumbered}) {
    Client client(config);
    const Reply reply = whoAmI(client);
    EXPECT_EQ(reply.status, 0);
    EXPECT_THAT(reply.error, HasSubstr("certificate is not trusted"));
  }
  Config named = adminConfig();
  named.serverName = "localhost";
  Client client(named);
  EXPECT_EQ(whoAmI(client).error, "");
}

TEST_F(Cluster, APathPrefixGoesBeforeEveryPath) {
  Config config = adminConfig();
  config.server += "/api/v1/namespaces/" + space + "/services/absent/proxy/";
  EXPECT_THAT(Client(config).get({configMaps, space, "a"}).error, HasSubstr("\"absent\" not found"));
}

TEST_F(Cluster, ARotatedTokenIsUsedAtOnce) {
  const test::ScratchFolder folder;
  Config config = withoutCredentials();
  config.tokenFile = folder.write("token", "stale");
  Client client(config);
  EXPECT_EQ(whoAmI(client).status, 401);
  for (const std::string account : {"first", "second"}) {
    folder.write("token", tokenOf(account));
    EXPECT_THAT(whoAmI(client).body, HasSubstr(space + ":" + account));
  }
}

TEST_F(Cluster, APluginIsAskedAgainWhenItsTokenIsRefused) {
  const test::ScratchFolder folder;
  const std::string version = "client.authentication.k8s.io/v1";
  const auto answer = [&](const std::string& token) {
    return json{{"apiVersion", version}, {"kind", "ExecCredential"}, {"status", {{"token", token}}}}.dump();
  };
  Config config = withoutCredentials();
  config.exec = {.apiVersion = version,
                 .command = "sh",
                 .args = {"-c", R"(cat "$0" && cp "$1" "$0")", folder.write("now", answer("stale")),
                          folder.write("next", answer(tokenOf("fresh")))}};
  Client client(config);
  EXPECT_THAT(whoAmI(client).body, HasSubstr(space + ":fresh"));
}

TEST_F(Cluster, AbortEndsAWatchAndFailsLaterCalls) {
  std::promise<void> watching;
  const auto onLine = [&](const std::string&) {
    watching.set_value();
    return true;
  };
  const auto version = create(configMaps, "b")["metadata"]["resourceVersion"].get<std::string>();
  auto reply = std::async(std::launch::async, [&] {
    return admin.watch(configMaps,
                       "resourceVersion=" + version + "&fieldSelector=metadata.namespace%3D" + space, onLine,
                       {});
  });
  create(configMaps, "c");
  EXPECT_EQ(watching.get_future().wait_for(30s), std::future_status::ready);
  admin.abort();
  EXPECT_THAT(reply.get().error, HasSubstr("cancelled"));
  EXPECT_EQ(admin.get({configMaps, space, "b"}).status, 0);
}

TEST_F(Cluster, AnInformerListsEveryPageThenFollowsAndStopsPromptly) {
  constexpr int count = 520;
  std::vector<std::string> expected(count);
  {
    std::vector<std::jthread> writers;
    writers.reserve(8);
    for (int first = 0; first < 8; ++first) {
      writers.emplace_back([&, first] {
        for (int i = first; i < count; i += 8) {
          create(configMaps, std::to_string(1000 + i));
          expected[i] = "changed " + std::to_string(1000 + i);
        }
      });
    }
  }
  expected.emplace_back("synced");
  std::optional<Informer> informer(std::in_place, admin, configMaps, journal.handlers());
  EXPECT_EQ(journal.upTo("synced"), expected);
  remove(configMaps, create(configMaps, "late"));
  EXPECT_THAT(journal.upTo("removed"), ElementsAre("changed late", "removed late"));

  const auto began = std::chrono::steady_clock::now();
  informer.reset();
  EXPECT_LT(std::chrono::steady_clock::now() - began, 5s);
}

TEST_F(Cluster, ABadObjectDoesNotStopTheRest) {
  const Kind widgets = defineWidgets();
  json deep = widget;
  deep["spec"] = json::parse(std::string(200, '[') + std::string(200, ']'));
  create(widgets, "deep", deep);
  create(widgets, "poison", widget);
  create(widgets, "sound", widget);
  const Informer informer(admin, widgets, journal.handlers());
  EXPECT_THAT(journal.upTo("synced"),
              ElementsAre(HasSubstr("/deep is ignored"), HasSubstr("/poison: cannot digest it"),
                          "changed sound", "synced"));
}

TEST_F(Cluster, WhenHistoryIsGoneAnInformerListsAgainAndReportsTheDifferences) {
  const Kind widgets = defineWidgets();
  const json deleted = create(widgets, "deleted", widget);
  const json reborn = create(widgets, "reborn", widget);
  const auto version = create(widgets, "same", widget)["metadata"]["resourceVersion"].get<std::string>();
  journal.hold(true);
  const Informer informer(admin, widgets, journal.handlers());
  ASSERT_EQ(journal.upTo("synced").size(), 4);
  remove(widgets, deleted);
  remove(widgets, reborn);
  create(widgets, "reborn", widget);

  // The server keeps a kind's history for minutes, but starts it afresh when the kind's definition changes.
  const ObjectRef ref{definitions, "", "widgets." + space + ".example.com"};
  retryUntil([&] {
    json definition = bodyOf(admin.get(ref));
    definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["description"] = "changed";
    return admin.replace(ref, definition.dump()).ok();
  });
  retryUntil([&] {
    std::string first;
    const auto keepFirst = [&](std::string line) {
      first = std::move(line);
      return false;
    };
    admin.watch(widgets, "timeoutSeconds=5&resourceVersion=" + version, keepFirst, {});
    return first.find("\"code\":410") != std::string::npos;
  });

  journal.hold(false);
  EXPECT_THAT(journal.upTo("synced"),
              ElementsAre("removed reborn", "changed reborn", "removed deleted", "synced"));
}

TEST_F(Cluster, AnInformerKeepsTryingUntilItsKindExists) {
  const Kind widgets{space + ".example.com/v1", "widgets"};
  const Informer informer(admin, widgets, journal.handlers());
  EXPECT_THAT(journal.upTo("error"), testing::Contains(HasSubstr("HTTP 404")));
  create(defineWidgets(), "a", widget);
  EXPECT_THAT(journal.upTo("changed"), testing::Contains("changed a"));
}

}  // namespace
}  // namespace giveway::kube
