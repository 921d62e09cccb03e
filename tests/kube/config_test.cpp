#include "kube/config.hpp"

#include <future>

#include <gmock/gmock.h>

#include "api/base64.hpp"
#include "input/file.hpp"
#include "kube/credentials.hpp"
#include "tests/kube/scratch_folder.hpp"
#include "tests/net/authority.hpp"

namespace giveway::kube {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::ThrowsMessage;

std::string kubeconfig(const std::string& user, const std::string& cluster = "server: 'https://api:6443'") {
  return "current-context: main\n"
         "contexts:\n"
         "- {name: main, context: {cluster: c, user: u}}\n"
         "- {name: other, context: {cluster: c, namespace: physics}}\n"
         "clusters: [{name: c, cluster: {" +
         cluster + "}}]\nusers: [{name: u, user: {" + user + "}}]\n";
}

struct Kubeconfig : testing::Test {
  void SetUp() override {
    for (const char* name : {"KUBECONFIG", "KUBERNETES_SERVICE_HOST"}) ::unsetenv(name);
    ::setenv("HOME", folder.path().c_str(), 1);
  }

  Config load(const std::string& text, const std::string& context = "") const {
    return loadConfig(folder.write("config", text), context);
  }

  void expectRefused(const std::string& text, const std::string& cause,
                     const std::string& context = "") const {
    EXPECT_THAT([&] { load(text, context); }, ThrowsMessage<std::runtime_error>(AllOf(
                                                  HasSubstr(folder.path() + "/config"), HasSubstr(cause))));
  }

  const test::ScratchFolder folder;
  const net::Identity authority = test::makeAuthority();
  const net::Identity identity = test::makeIdentity(authority, {.name = "me"});
};

TEST_F(Kubeconfig, TakesTheCurrentContextUnlessOneIsNamed) {
  const Config current = load(kubeconfig("token: t"));
  EXPECT_EQ(current.server, "https://api:6443");
  EXPECT_EQ(current.token, "t");
  EXPECT_EQ(current.space, "default");
  const Config named = load(kubeconfig("token: t"), "other");
  EXPECT_EQ(named.token, "");
  EXPECT_EQ(named.space, "physics");
}

TEST_F(Kubeconfig, ReadsPemInlineOrFromFilesBesideIt) {
  folder.write("pki/ca.crt", authority.certificate);
  folder.write("me.key", identity.key);
  const Config config = load(
      kubeconfig("client-key: me.key, client-certificate-data: " + api::toBase64(identity.certificate),
                 "server: 'https://[::1]/k8s/', tls-server-name: api, certificate-authority: pki/ca.crt, "
                 "insecure-skip-tls-verify: false, proxy-url: ''"));
  EXPECT_EQ(config.authority, authority.certificate);
  EXPECT_EQ(config.identity, identity);
  EXPECT_EQ(config.serverName, "api");
}

TEST_F(Kubeconfig, ReadsTheSameWhenSavedOnWindows) {
  std::string utf8 = "\xEF\xBB\xBF";
  std::string utf16 = "\xFF\xFE";
  for (const char c : kubeconfig("token: t")) utf8 += c == '\n' ? "\r\n" : std::string(1, c);
  for (const char c : utf8.substr(3)) utf16 += {c, '\0'};
  EXPECT_EQ(load(utf8).token, "t");
  EXPECT_EQ(load(utf16).token, "t");
}

TEST_F(Kubeconfig, RefusesByNameWhatItCannotHonour) {
  for (const std::string key : {"username", "password", "as", "as-uid"}) {
    expectRefused(kubeconfig(key + ": x"), key + " is not supported");
  }
  expectRefused(kubeconfig("as-groups: [g]"), "as-groups is not supported");
  expectRefused(kubeconfig("auth-provider: {name: oidc}"), "auth-provider is not supported");
  expectRefused(kubeconfig("", "server: 'https://a', proxy-url: 'socks5://p'"),
                "proxy-url: a proxy that speaks socks5");
  expectRefused(kubeconfig("", "server: 'https://a', insecure-skip-tls-verify: true"),
                "insecure-skip-tls-verify");
  expectRefused(kubeconfig("", "server: 'http://a'"), "http://a");
  expectRefused(kubeconfig("exec: {command: c, apiVersion: client.authentication.k8s.io/v1alpha1}"),
                "v1alpha1");
  expectRefused(
      kubeconfig("exec: {command: c, apiVersion: client.authentication.k8s.io/v1, interactiveMode: Often}"),
      "interactiveMode");
}

TEST_F(Kubeconfig, NamesTheFileAndTheMistake) {
  expectRefused("a: [", "line 1: bad YAML");
  expectRefused("just words", "expected a mapping");
  expectRefused("", "no current-context");
  expectRefused(std::string(1000, '['), "nested too deep");
  expectRefused("current-context: x\ncontexts: 5", "contexts must be a list");
  expectRefused(kubeconfig(""), "no context \"nope\"; choose one of: main, other", "nope");
  expectRefused(kubeconfig("tokenFile: absent"), "absent: No such file");
  expectRefused(kubeconfig("client-key-data: " + api::toBase64(identity.key)), "give both");
  expectRefused(kubeconfig("client-key-data: " + api::toBase64(authority.key) +
                           ", client-certificate-data: " + api::toBase64(identity.certificate)),
                "the key is not the certificate's");
  expectRefused(kubeconfig("", "server: 'https://a', certificate-authority-data: '%%'"), "not base64");
  expectRefused(kubeconfig("", "server: 'https://a', certificate-authority: /dev/null"), "is empty");
}

TEST_F(Kubeconfig, MergesAListWithTheFirstFileWinningAndPathsRelativeToTheirOwn) {
  const auto first = folder.write("a/config", "users: [{name: u, user: {tokenFile: token}}]");
  const auto token = folder.write("a/token", "t");
  const auto second = folder.write("b/config", kubeconfig("token: loses"));
  ::setenv("KUBECONFIG", (first + "::" + folder.path() + "/absent:" + second).c_str(), 1);
  const Config config = loadConfig("", "");
  EXPECT_EQ(config.tokenFile, token);
  EXPECT_EQ(config.token, "");
  EXPECT_EQ(config.server, "https://api:6443");
}

TEST_F(Kubeconfig, InTheHomeFolderWinsOverAPodsServiceAccount) {
  EXPECT_THAT([] { loadConfig("", ""); }, ThrowsMessage<std::runtime_error>(HasSubstr("set KUBECONFIG")));
  ::setenv("KUBERNETES_SERVICE_HOST", "::1", 1);
  ::setenv("KUBERNETES_SERVICE_PORT", "", 1);
  folder.write(".kube/config", "clusters: []");
  EXPECT_THAT([] { loadConfig("", ""); }, ThrowsMessage<std::runtime_error>(HasSubstr("service account")));
  folder.write(".kube/config", kubeconfig("token: home"));
  EXPECT_EQ(loadConfig("", "").token, "home");
}

TEST_F(Kubeconfig, InAPodTheServiceAccountIsUsedAndItsTokenFollowed) {
  ::setenv("KUBERNETES_SERVICE_HOST", "::1", 1);
  ::setenv("KUBERNETES_SERVICE_PORT", "443", 1);
  folder.write("ca.crt", authority.certificate);
  folder.write("namespace", "giveway");
  folder.write("token", "first\n");
  const Config config = loadInClusterConfig(folder.path());
  EXPECT_EQ(config.server, "https://[::1]:443");
  EXPECT_EQ(config.space, "giveway");
  CredentialSource source(config);
  EXPECT_EQ(source.current({})->token, "first");
  folder.write("token", "second");
  EXPECT_EQ(source.current({})->token, "second");
  folder.write("token", "two\nlines");
  EXPECT_THROW(source.current({}), std::runtime_error);
}

struct Plugin : Kubeconfig {
  // The script runs in the scratch folder, and may call `answer STATUS`.
  Config withScript(const std::string& script, const std::string& settings = "") const {
    const auto path = folder.write("plugin", R"(#!/bin/sh
      cd "$HOME"
      answer() { printf '{"kind":"ExecCredential","apiVersion":"client.authentication.k8s.io/v1","status":{%s}}' "$1"; }
      )" + script);
    std::filesystem::permissions(path, std::filesystem::perms::owner_all);
    return load(
        kubeconfig("exec: {apiVersion: client.authentication.k8s.io/v1, command: ./plugin, " + settings + "}",
                   "server: 'https://api', extensions: "
                   "[{name: client.authentication.k8s.io/exec, extension: {m: 1, s: '1'}}]"));
  }

  static void expectFailure(const Config& config, const std::string& cause) {
    EXPECT_THAT([&] { CredentialSource(config).current({}); },
                ThrowsMessage<std::runtime_error>(AllOf(HasSubstr(config.exec->command), HasSubstr(cause))));
  }
};

TEST_F(Plugin, GetsItsArgumentsUntouchedItsEnvironmentAndTheCluster) {
  CredentialSource source(
      withScript(R"(echo "$KUBERNETES_EXEC_INFO" >info; answer "\"token\":\"$1,$2,$WHO\"")",
                 "args: ['a b', '$HOME;'], env: [{name: WHO, value: me}], provideClusterInfo: true"));
  EXPECT_EQ(source.current({})->token, "a b,$HOME;,me");
  EXPECT_THAT(
      input::readText(folder.path() + "/info"),
      HasSubstr(R"("cluster":{"config":{"m":1,"s":"1"},"server":"https://api"},"interactive":false)"));
}

TEST_F(Plugin, RunsAgainOnlyOnceItsAnswerHasExpiredOrBeenRefused) {
  CredentialSource source(
      withScript(R"sh(answer "\"token\":\"$$\",\"expirationTimestamp\":\"$(cat expiry)\"")sh"));
  folder.write("expiry", "2001-01-01T02:00:00.5+02:00");
  const auto expired = source.current({});
  EXPECT_EQ(expired->expiry, std::chrono::sys_days(std::chrono::year(2001) / 1 / 1));
  folder.write("expiry", "9999-01-01T00:00:00Z");
  const auto fresh = source.current({});
  EXPECT_NE(fresh->token, expired->token);
  source.discard(expired);
  EXPECT_EQ(source.current({})->token, fresh->token);
  source.discard(fresh);
  EXPECT_NE(source.current({})->token, fresh->token);
}

TEST_F(Plugin, MayGiveACertificateInTheOlderApiVersion) {
  Config config =
      withScript(R"(answer '"clientCertificateData":"c","clientKeyData":"k"' | sed s/v1/v1beta1/)");
  expectFailure(config, "answered in \"client.authentication.k8s.io/v1beta1\"");
  config.exec->apiVersion += "beta1";
  EXPECT_EQ(CredentialSource(config).current({})->identity, (net::Identity{"c", "k"}));
}

TEST_F(Plugin, FailuresNameThePluginAndTheCause) {
  expectFailure(withScript("exit 3"), "exited with code 3");
  expectFailure(withScript("echo words"), "did not print an ExecCredential");
  expectFailure(withScript("answer ''"), "neither a token nor a certificate");
  expectFailure(withScript("exec yes"), "more than 8 MiB");
  const Config absent = withScript("", "installHint: get it from us");
  std::filesystem::remove(absent.exec->command);
  expectFailure(absent, "No such file or directory; get it from us");
}

TEST_F(Plugin, IsKilledOnAStopRequest) {
  CredentialSource source(withScript("touch started; exec tail -f /dev/null"));
  std::stop_source stop;
  auto result = std::async(std::launch::async, [&] { source.current(stop.get_token()); });
  while (!std::filesystem::exists(folder.path() + "/started")) {
    ASSERT_EQ(result.wait_for(std::chrono::milliseconds(1)), std::future_status::timeout);
  }
  stop.request_stop();
  try {
    result.get();
    FAIL() << "the plugin gave an answer";
  } catch (const std::runtime_error& error) {
    EXPECT_THAT(error.what(), HasSubstr("cancelled"));
  }
}

}  // namespace
}  // namespace giveway::kube
