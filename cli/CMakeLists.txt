add_library(giveway_terminal STATIC terminal.cpp)
target_link_libraries(giveway_terminal PRIVATE fmt::fmt)

add_subdirectory(simulator)

add_executable(giveway main.cpp)
target_link_libraries(giveway PRIVATE giveway_simulate_command giveway_terminal giveway_api CLI11::CLI11)
# CLI11 is slow to optimise, and runs once.
target_compile_options(giveway PRIVATE -O0 -U_FORTIFY_SOURCE)

# kubectl finds its plugins by this name.
set(plugin_link $<TARGET_FILE_DIR:giveway>/kubectl-giveway)
add_custom_command(TARGET giveway POST_BUILD COMMAND ${CMAKE_COMMAND} -E create_symlink giveway ${plugin_link})
install(TARGETS giveway)
install(FILES ${plugin_link} TYPE BIN)
