add_library(giveway_log STATIC log.cpp)
target_link_libraries(giveway_log PRIVATE spdlog::spdlog)
