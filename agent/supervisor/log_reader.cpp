#include "agent/supervisor/log_reader.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "agent/supervisor/output.hpp"
#include "agent/system/output_file.hpp"
#include "api/base64.hpp"

namespace giveway::agent {

api::LogPiece readLogAsUser(const api::ReadLog& request) {
  constexpr std::size_t kLargestPiece = 256 << 10;
  try {
    const User user = lookUp(request.spec.owner);
    become(user);
    const Path latest = outputFile(request.spec, user, request.errors ? Stream::Errors : Stream::Output);
    const Path path = request.attempt > 0 ? fileOfAttempt(latest, request.attempt) : latest;
    const Descriptor file = openFile(path, O_RDONLY | O_NONBLOCK);
    // Files under /proc would show this process, which is a copy of the agent.
    struct statfs place{};
    if (::fstatfs(file.get(), &place) < 0 || place.f_type == PROC_SUPER_MAGIC)
      throw std::runtime_error(path.string() + " is not an ordinary file");
    std::string bytes(kLargestPiece, '\0');
    bytes.resize(static_cast<std::size_t>(checked(
        ::pread(file.get(), bytes.data(), bytes.size(), request.offset), "cannot read " + path.string())));
    return {.request = request.request, .base64 = api::toBase64(bytes)};
  } catch (const std::exception& error) {
    return {.request = request.request, .failure = error.what()};
  }
}

}  // namespace giveway::agent
