#pragma once

namespace giveway {

const char* version();

}  // namespace giveway
