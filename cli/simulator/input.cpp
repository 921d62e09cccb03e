#include "cli/simulator/input.hpp"

#include <fmt/format.h>
#include <unistd.h>
#include <zlib.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <memory>

#include "api/units.hpp"

namespace giveway::simulator {

std::string readInput(const std::string& path) {
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(
      path == "-" ? gzdopen(STDIN_FILENO, "rb") : gzopen(path.c_str(), "rb"), gzclose);
  if (!file) throw InputError(fmt::format("cannot read {}: {}", path, std::strerror(errno)));
  std::string text;
  std::array<char, 1 << 16> buffer{};
  for (int size = 0; (size = gzread(file.get(), buffer.data(), buffer.size())) > 0;)
    text.append(buffer.data(), static_cast<std::size_t>(size));
  int code = Z_OK;
  const char* error = gzerror(file.get(), &code);
  if (code != Z_OK) throw InputError(fmt::format("cannot read {}", error));
  return text.starts_with("\xEF\xBB\xBF") ? text.substr(3) : text;
}

}  // namespace giveway::simulator
