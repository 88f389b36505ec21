# One precompiled header of the standard library for all targets, which spares sanitized and
# cross builds two fifths of their time. The release build has none, and so finds missing includes.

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
  if(SEMBLAS_SANITIZE)
    list(APPEND flags -fsanitize=${SEMBLAS_SANITIZE})
  endif()
  execute_process(COMMAND ${CMAKE_CXX_COMPILER} ${flags} -std=c++20 -fPIC
    -x c++-header ${header} -o ${header}.gch
    COMMAND_ERROR_IS_FATAL ANY)
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-fPIC;SHELL:-include \"${header}\">")
