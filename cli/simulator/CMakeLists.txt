add_library(giveway_simulator STATIC history.cpp input.cpp simulation.cpp trace.cpp)
target_link_libraries(giveway_simulator PUBLIC giveway_scheduler PRIVATE ZLIB::ZLIB)
