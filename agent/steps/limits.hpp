// A script's `ulimit -s unlimited` and its umask are meant for the tasks that it starts, on any node.
#pragma once

#include "agent/steps/wire.hpp"

namespace giveway::agent::steps {

Limits limitsOfThisProcess();
void adopt(const Limits& limits);  // as far as this process's hard limits allow

}  // namespace giveway::agent::steps
