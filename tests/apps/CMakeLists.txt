add_test(NAME np_chain COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/np_chain.sh $<TARGET_FILE_DIR:semblas>)
