find_package(GTest REQUIRED)

# semblas_tests(FOLDER [LIBRARY...]): one program of all FOLDER/*_test.cpp, run as two tests. Suites
# whose name ends in "Threads" are the second, which is also run under ThreadSanitizer.
function(semblas_tests folder)
  string(REPLACE "/" "_" name ${folder})
  file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/${folder}/*_test.cpp)
  add_executable(${name}_tests ${sources})
  target_link_libraries(${name}_tests PRIVATE ${ARGN} GTest::gtest_main)
  add_test(NAME ${name} COMMAND ${name}_tests --gtest_brief=1 --gtest_filter=-*Threads.*)
  add_test(NAME ${name}_threads COMMAND ${name}_tests --gtest_brief=1 --gtest_filter=*Threads.*)
  set_tests_properties(${name} PROPERTIES LABELS unit)
  set_tests_properties(${name}_threads PROPERTIES LABELS "unit;threads")
  set_tests_properties(${name} ${name}_threads PROPERTIES ENVIRONMENT OPENBLAS_NUM_THREADS=1)
endfunction()

file(GLOB folders CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(list_file IN LISTS folders)
  cmake_path(GET list_file PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
