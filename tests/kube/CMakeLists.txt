giveway_test(kube_test SOURCES config_test.cpp LIBRARIES giveway_kube giveway_test_authority)

# It needs an API server, so the end-to-end suite runs it and ctest does not.
add_executable(kube_cluster_test cluster_test.cpp)
target_compile_options(kube_cluster_test PRIVATE ${GIVEWAY_QUICK_TO_BUILD})
target_link_libraries(kube_cluster_test PRIVATE giveway_kube giveway_test_authority GTest::gmock GTest::gtest_main)
set_target_properties(kube_cluster_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests/bin)
