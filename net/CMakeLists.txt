add_library(giveway_net STATIC
  acceptor.cpp certificates.cpp connection.cpp endpoint.cpp event_loop.cpp openssl.cpp sealing.cpp
  subprocess.cpp tls.cpp)
target_link_libraries(giveway_net PRIVATE Boost::headers OpenSSL::SSL PUBLIC Threads::Threads)

add_library(giveway_http_server STATIC http_server.cpp)
target_link_libraries(giveway_http_server PUBLIC giveway_net PRIVATE Boost::headers OpenSSL::SSL)

add_library(giveway_https_client STATIC https_client.cpp proxy.cpp)
target_link_libraries(giveway_https_client
  PUBLIC giveway_net
  PRIVATE ${CPPREST_LIBRARY} Boost::headers OpenSSL::SSL)
