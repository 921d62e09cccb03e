# Static, so that the guest can run it too.
add_executable(memory_user memory_user.cpp)
target_compile_options(memory_user PRIVATE -fno-sanitize=all)
target_link_options(memory_user PRIVATE -fno-sanitize=all -static -s)
set_target_properties(memory_user PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests/bin)

add_library(nss_slow MODULE nss_slow.cpp)
target_compile_options(nss_slow PRIVATE -fno-sanitize=all)
target_link_options(nss_slow PRIVATE -fno-sanitize=all)
set_target_properties(nss_slow PROPERTIES SUFFIX .so.2 LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests/lib)
