// Debian has fmt only as a shared library. Compiled with -fkeep-inline-functions, its header gives the same.
#include <fmt/format.h>

#include <locale>

template std::locale fmt::detail::locale_ref::get<std::locale>() const;
