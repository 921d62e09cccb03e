#include "net/text_file.hpp"

#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <stdexcept>
#include <string_view>
#include <system_error>

namespace giveway::net {

std::string readTextFile(const std::string& path) {
  constexpr std::size_t maxBytes = std::size_t{64} << 20;
  const auto failure = [&](int error) {
    return std::system_error(error, std::generic_category(), "cannot read " + path);
  };
  const auto close = [](std::FILE* file) { std::fclose(file); };
  const std::unique_ptr<std::FILE, decltype(close)> file(std::fopen(path.c_str(), "rbe"));
  if (!file) throw failure(errno);

  std::string text;
  std::array<char, 8192> chunk = {};
  while (const auto size = std::fread(chunk.data(), 1, chunk.size(), file.get())) {
    text.append(chunk.data(), size);
    if (text.size() > maxBytes) throw failure(EFBIG);
  }
  if (std::ferror(file.get()) != 0) throw failure(errno);

  // Windows PowerShell's `>` writes UTF-16, in which a byte that looks like CR may be half of a character.
  // yaml-cpp decodes it, given its mark.
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) return text;
  constexpr std::string_view utf8Mark = "\xEF\xBB\xBF";
  if (text.starts_with(utf8Mark)) text.erase(0, utf8Mark.size());
  std::erase(text, '\r');
  return text;
}

std::string trimmed(const std::string& text) {
  constexpr const char* blanks = " \t\r\n";
  const auto first = text.find_first_not_of(blanks);
  if (first == std::string::npos) return {};
  return text.substr(first, text.find_last_not_of(blanks) - first + 1);
}

std::string readToken(const std::string& path) {
  std::string token = trimmed(readTextFile(path));
  if (token.empty()) throw std::runtime_error(path + " is empty, and should hold a token");
  return token;
}

}  // namespace giveway::net
