#include "input/file.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstring>
#include <memory>
#include <utility>

namespace giveway::input {

std::string collect(const std::string& path, Bytes limit,
                    const std::function<std::size_t(char*, std::size_t)>& read) {
  std::string bytes;
  std::array<char, 1 << 16> buffer;
  while (const std::size_t size = read(buffer.data(), buffer.size())) {
    if (std::cmp_greater(bytes.size() + size, limit.count))
      throw InputError(fmt::format("{} is larger than the limit of {}", nameOf(path), formatQuantity(limit)));
    bytes.append(buffer.data(), size);
  }
  return bytes;
}

std::string readBytes(const std::string& path, Bytes limit) {
  const auto failure = [&] {
    return InputError(fmt::format("cannot read {}: {}", nameOf(path), std::strerror(errno)));
  };
  const auto close = [](std::FILE* file) { return file == stdin ? 0 : std::fclose(file); };
  const std::unique_ptr<std::FILE, decltype(close)> file(path == "-" ? stdin
                                                                     : std::fopen(path.c_str(), "rbe"));
  if (!file) throw failure();
  return collect(path, limit, [&](char* buffer, std::size_t room) {
    const std::size_t size = std::feof(file.get()) != 0 ? 0 : std::fread(buffer, 1, room, file.get());
    return std::ferror(file.get()) != 0 ? throw failure() : size;
  });
}

void mendBareCarriageReturns(std::string& bytes) {
  if (bytes.find('\n') == bytes.npos) std::ranges::replace(bytes, '\r', '\n');
}

std::string asText(std::string bytes, const std::string& path) {
  if (bytes.find('\0') != bytes.npos)
    throw InputError(nameOf(path) +
                     " is not UTF-8 text; if it is UTF-16 or compressed, save it as plain UTF-8");
  mendBareCarriageReturns(bytes);
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  std::size_t kept = 0;
  for (std::size_t at = bytes.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0; at < bytes.size();
       ++at) {
    if (bytes[at] != '\r' || bytes[at + 1] != '\n') bytes[kept++] = bytes[at];
  }
  bytes.resize(kept);
  return bytes;
}

std::string readToken(const std::string& path) {
  std::string token = trimmed(readText(path));
  if (token.empty()) throw InputError(nameOf(path) + " is empty, and should hold a token");
  return token;
}

bool isUtf8Text(const std::string& bytes) {
  if (std::ranges::all_of(bytes, [](unsigned char byte) { return byte > 0 && byte < 0x80; })) return true;
  try {
    nlohmann::json(bytes).dump();
  } catch (const nlohmann::json::type_error&) {
    return false;
  }
  return bytes.find('\0') == bytes.npos;
}

std::string trimmed(const std::string& text) {
  constexpr const char* kBlanks = " \t\r\n";
  const auto first = text.find_first_not_of(kBlanks);
  if (first == std::string::npos) return {};
  return text.substr(first, text.find_last_not_of(kBlanks) - first + 1);
}

}  // namespace giveway::input
