# The part that needs no event loop, which the static client has too.
add_library(giveway_tls STATIC certificates.cpp endpoint.cpp join_token.cpp openssl.cpp sealing.cpp tls_stream.cpp
  warm_up.cpp)
target_link_libraries(giveway_tls PRIVATE Boost::headers OpenSSL::SSL)

add_library(giveway_net STATIC acceptor.cpp channel_pair.cpp connection.cpp event_loop.cpp subprocess.cpp tls.cpp)
target_link_libraries(giveway_net PRIVATE Boost::headers OpenSSL::SSL PUBLIC giveway_tls Threads::Threads)

add_library(giveway_http_server STATIC http_server.cpp)
target_link_libraries(giveway_http_server PUBLIC giveway_net PRIVATE Boost::headers OpenSSL::SSL)

add_library(giveway_https_client STATIC https_client.cpp proxy.cpp)
target_link_libraries(giveway_https_client
  PUBLIC giveway_net
  PRIVATE ${CPPREST_LIBRARY} Boost::headers OpenSSL::SSL)
