#pragma once

#include "api/protocol.hpp"

namespace giveway::agent {

// Becomes the job's user for good, and reads a piece of the job's output.
api::LogPiece readLogAsUser(const api::ReadLog& request);

}  // namespace giveway::agent
