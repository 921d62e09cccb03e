#include "cli/simulator/page.hpp"

namespace giveway::simulator {

std::string formatPage(const Report& report) {
  std::string page = "<!DOCTYPE html>\n<meta charset=\"utf-8\">\n<title>giveway simulate</title>\n<pre>";
  for (const char letter : formatSummary(report))
    page += letter == '<' ? "&lt;" : letter == '&' ? "&amp;" : std::string(1, letter);
  return page + "</pre>\n";
}

}  // namespace giveway::simulator
