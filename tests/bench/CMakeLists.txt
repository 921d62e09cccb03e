find_package(benchmark REQUIRED)
add_executable(core_bench core_bench.cpp)
target_link_libraries(core_bench PRIVATE giveway_scheduler benchmark::benchmark)
