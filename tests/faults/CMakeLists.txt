# Optimised, unlike other test code: it runs hundreds of seeds.
add_library(giveway_storm STATIC agent.cpp api_server.cpp machine.cpp neighbourhood.cpp operator.cpp pods.cpp storm.cpp)
target_link_libraries(giveway_storm PUBLIC giveway_agent giveway_controller)
giveway_test(faults_test SOURCES desk_test.cpp expiry_test.cpp recovery_test.cpp successor_test.cpp LIBRARIES giveway_storm)
giveway_test(storm_test OPTIMISED SOURCES storm_test.cpp LIBRARIES giveway_storm)
