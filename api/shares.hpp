// Fair share as the operator shows it.
#pragma once

#include <string>

#include "api/resources.hpp"
#include "api/units.hpp"

namespace giveway::api {

// An account, or one of its members. Fractions are of the sum over its siblings.
struct TreeRow {
  std::string account;
  std::string user;  // empty for the account itself
  std::string space;
  int depth = 0;
  int shares = 1;
  double ofShares = 0;
  double usage = 0;      // weighted and decayed, in CPU seconds
  double ofUsage = 0;    // with the hour ahead that running jobs count for
  double fairShare = 0;  // of a member: 1 for the first in line, and towards 0 for the last
  Resources held;
};

// Where a waiting job stands within its priority. These count in this order, and then age.
struct Precedence {
  JobId jobId{};
  bool isPromised = false;  // a start that it keeps, whoever comes
  bool isWithinFloor = false;
  bool isOverdue = false;
  double fairShare = 0;
};

}  // namespace giveway::api
