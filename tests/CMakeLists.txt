find_package(GTest REQUIRED)
include(GoogleTest)

# giveway_test(NAME SOURCES ... LIBRARIES ...): test code is not worth the time that optimising it takes.
function(giveway_test name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LIBRARIES" ${ARGN})
  add_executable(${name} ${ARG_SOURCES})
  target_compile_options(${name} PRIVATE ${GIVEWAY_RUNS_ONCE})
  target_link_libraries(${name} PRIVATE ${ARG_LIBRARIES} GTest::gmock GTest::gtest_main)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests/bin)
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST)
endfunction()

add_subdirectory(net)
add_subdirectory(kube)
add_subdirectory(unit)
add_subdirectory(agent)
add_subdirectory(cli)
add_subdirectory(faults)
