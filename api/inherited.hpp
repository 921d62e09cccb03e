// What a job inherits from the shell that submits it: variables and soft limits.
#pragma once

#include <sys/resource.h>

#include <array>
#include <map>
#include <string>
#include <string_view>
#include <utility>

namespace giveway::api {

// The key in the ConfigMap kube-public/giveway that holds the certificate to which variables are sealed.
inline constexpr const char* kSealingCertificateKey = "sealing.crt";

// Names and values may hold any byte but NUL.
using Variables = std::map<std::string, std::string>;

std::string packVariables(const Variables& variables);
Variables unpackVariables(std::string_view bytes);

// The keys of spec.ulimits.
inline constexpr std::array<std::pair<std::string_view, int>, 10> kUlimits{{{"as", RLIMIT_AS},
                                                                            {"core", RLIMIT_CORE},
                                                                            {"cpu", RLIMIT_CPU},
                                                                            {"data", RLIMIT_DATA},
                                                                            {"fsize", RLIMIT_FSIZE},
                                                                            {"memlock", RLIMIT_MEMLOCK},
                                                                            {"nofile", RLIMIT_NOFILE},
                                                                            {"nproc", RLIMIT_NPROC},
                                                                            {"rss", RLIMIT_RSS},
                                                                            {"stack", RLIMIT_STACK}}};
inline constexpr const char* kNoUlimit = "unlimited";

}  // namespace giveway::api
