// Apart from file.cpp, so that only the simulator needs zlib.

#include <fmt/format.h>
#include <unistd.h>
#include <zlib.h>

#include <cstring>
#include <memory>

#include "input/file.hpp"

namespace giveway::input {

std::string readMaybeGzip(const std::string& path, Bytes limit) {
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(
      path == "-" ? gzdopen(STDIN_FILENO, "rb") : gzopen(path.c_str(), "rb"), gzclose);
  if (!file) throw InputError(fmt::format("cannot read {}: {}", path, std::strerror(errno)));
  return collect(path, limit, [&](char* buffer, std::size_t room) {
    const std::size_t size = gzfread(buffer, 1, room, file.get());
    int code = Z_OK;
    const char* error = gzerror(file.get(), &code);
    return code != Z_OK ? throw InputError(fmt::format("cannot read {}", error)) : size;
  });
}

}  // namespace giveway::input
