// Amounts of memory as Slurm's options take them. The static srun compiles this too, so it uses no library.
#pragma once

#include <string>

#include "api/units.hpp"

namespace giveway {

Bytes parseSlurmMemory(const std::string& text);  // 4000 (MiB), 50G, 2gb; throws InputError

}  // namespace giveway
