#include "agent/checkpoint/stay_user_bytes.hpp"

__asm__(
    ".pushsection .rodata\n"
    "kStayUserBegin: .incbin \"" GIVEWAY_STAY_USER
    "\"\n"
    "kStayUserEnd:\n"
    ".popsection");

extern "C" const char kStayUserBegin;
extern "C" const char kStayUserEnd;

namespace giveway::agent {

std::string_view stayUserLibrary() { return {&kStayUserBegin, &kStayUserEnd}; }

}  // namespace giveway::agent
