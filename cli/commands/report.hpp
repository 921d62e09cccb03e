// `giveway report`, before it is laid out.
#pragma once

#include "api/calls.hpp"
#include "text/terminal.hpp"
#include "text/words.hpp"

namespace giveway::cli {

struct UseReport {
  std::vector<Time> cuts;
  api::View view;

  std::vector<api::Sum> groupedBy(const Words& keys) const;  // the largest use first
  Table table(const Words& keys) const;                      // with a heading and a total
  Table corrections() const;
};

// A web page that needs no script and no network.
std::string pageOf(const UseReport& report, const Words& keys);

}  // namespace giveway::cli
