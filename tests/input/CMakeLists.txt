giveway_test(input_test SOURCES documents_test.cpp LIBRARIES giveway_input)
