// A source of users that knows nobody, and hangs for a uid while the file $GIVEWAY_TEST_SLOW-UID exists.
#include <nss.h>
#include <pwd.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <string>

// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming): the C library fixes the name
extern "C" nss_status _nss_slow_getpwuid_r(uid_t uid, passwd* /*entry*/, char* /*buffer*/, size_t /*size*/,
                                           int* /*error*/) {
  const char* stem = std::getenv("GIVEWAY_TEST_SLOW");
  const std::string file = std::string(stem != nullptr ? stem : "") + "-" + std::to_string(uid);
  if (::access(file.c_str(), F_OK) == 0) std::ofstream(file) << "asked";
  while (::access(file.c_str(), F_OK) == 0) ::usleep(20'000);
  return NSS_STATUS_NOTFOUND;
}
