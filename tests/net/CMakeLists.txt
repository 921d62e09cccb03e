add_library(giveway_test_authority STATIC authority.cpp)
target_link_libraries(giveway_test_authority PUBLIC giveway_net PRIVATE OpenSSL::SSL)

giveway_test(net_test
  SOURCES certificates_test.cpp channel_test.cpp event_loop_test.cpp proxy_test.cpp
  LIBRARIES giveway_test_authority giveway_http_server giveway_https_client)
