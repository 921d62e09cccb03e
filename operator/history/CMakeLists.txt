add_library(giveway_history STATIC copying.cpp merging.cpp reading.cpp schema.cpp sql.cpp summing.cpp writing.cpp)
target_link_libraries(giveway_history PUBLIC giveway_explain PRIVATE giveway_log ${SOCI_LIBRARIES})
