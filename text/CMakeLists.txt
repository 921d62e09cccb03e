add_library(giveway_text STATIC terminal.cpp words.cpp)
target_link_libraries(giveway_text PRIVATE fmt::fmt)
