#include "simulator/page/html.hpp"

#include <fmt/format.h>

namespace giveway::simulator {
namespace {

constexpr std::size_t kMostRows = 500;

}  // namespace

std::string escaped(std::string_view text) {
  std::string html;
  for (const char letter : printable(text)) {
    const bool special = std::string_view("<>&\"'").find(letter) != std::string_view::npos;
    html += special ? fmt::format("&#{};", static_cast<int>(letter)) : std::string(1, letter);
  }
  return html;
}

std::string htmlTable(const Table& rows) {
  std::string html = "<div class=\"scroll\"><table>\n";
  for (std::size_t row = 0; row < rows.size() && row <= kMostRows; ++row) {
    html += "<tr>";
    for (const std::string& cell : rows[row])
      html += fmt::format("<{0}>{1}</{0}>", row == 0 ? "th" : "td", escaped(cell));
    html += "</tr>\n";
  }
  html += "</table></div>\n";
  if (rows.size() > kMostRows + 1)
    html +=
        fmt::format("<p>And {} more, which <code>-o json</code> lists.</p>\n", rows.size() - kMostRows - 1);
  return html;
}

}  // namespace giveway::simulator
