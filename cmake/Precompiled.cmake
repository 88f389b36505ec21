# One precompiled header of the standard library for all targets, which spares the sanitizers'
# builds two fifths of their time. The release build goes without, and so finds missing includes.

set(header ${PROJECT_BINARY_DIR}/standard.hpp)
set(names algorithm array atomic chrono cmath complex deque functional list map memory mutex
  optional random span sstream stdexcept string thread unordered_map variant vector)
list(TRANSFORM names REPLACE "(.+)" "#include <\\1>\n")
list(JOIN names "" text)
file(CONFIGURE OUTPUT ${header} CONTENT "${text}")

# CMake's own support would make one for each target. Where flags differ, GCC reads the text.
if(${header} IS_NEWER_THAN ${header}.gch)
  string(TOUPPER "${CMAKE_BUILD_TYPE}" configuration)
  separate_arguments(flags UNIX_COMMAND "${CMAKE_CXX_FLAGS} ${CMAKE_CXX_FLAGS_${configuration}}")
  execute_process(COMMAND ${CMAKE_CXX_COMPILER} ${flags} -std=c++20 -fPIC
    -fsanitize=${SEMBLAS_SANITIZE} -x c++-header ${header} -o ${header}.gch
    COMMAND_ERROR_IS_FATAL ANY)
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-fPIC;SHELL:-include \"${header}\">")
