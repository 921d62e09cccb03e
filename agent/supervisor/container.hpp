// A job's image, under Apptainer. These run as the job's user.
#pragma once

#include "agent/supervisor/image_cache.hpp"
#include "agent/supervisor/program.hpp"

namespace giveway::agent {

Path imageFolderOf(const Site& site, const User& user);

std::string lookUpImage(const Launch& launch, const User& user);  // the digest that its tag stands for now

// Gives a sandbox folder in which a program was seen to start, or throws with Apptainer's reason.
CachedImage prepareImage(const Launch& launch, const User& user, const std::string& digest);

Program inContainer(const Program& program, const Path& sandbox, const Launch& launch, const User& user);

}  // namespace giveway::agent
