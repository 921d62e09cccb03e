#include "api/version.hpp"

namespace giveway {

const char* version() { return GIVEWAY_VERSION; }

}  // namespace giveway
