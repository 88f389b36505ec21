# The system's programs cannot load a library built with sanitizers.
if(SEMBLAS_SANITIZE)
  return()
endif()

file(GLOB scripts CONFIGURE_DEPENDS *_test.py)
foreach(script IN LISTS scripts)
  cmake_path(GET script STEM module)
  string(REGEX REPLACE "_test$" "" name ${module})
  add_test(NAME command_${name} COMMAND /usr/bin/python3 -B -m unittest tests.command.${module}
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(command_${name} PROPERTIES
    ENVIRONMENT LIBRARY_FOLDER=${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
endforeach()
