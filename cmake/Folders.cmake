# How every target of the project is compiled, and how a source folder becomes a target.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")

# The build tree has the layout of an installation, so that the library finds its modules in both.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

# Warnings are errors with CI's compiler. What another finds to say must not stop an installation.
set(werror "$<$<AND:$<CXX_COMPILER_ID:GNU>,$<VERSION_LESS:$<CXX_COMPILER_VERSION>,13>>:-Werror>")
add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:-Wall;-Wextra;-Wshadow;${werror};-ffunction-sections>"
  $<$<COMPILE_LANGUAGE:C,CXX>:-Wno-missing-field-initializers>)
if(SEMBLAS_SANITIZE)
  add_compile_options(
    "$<$<COMPILE_LANGUAGE:C,CXX>:-fsanitize=${SEMBLAS_SANITIZE};-fno-sanitize-recover=all>")
  add_link_options(-fsanitize=${SEMBLAS_SANITIZE})
  include(${CMAKE_CURRENT_LIST_DIR}/Precompiled.cmake)
endif()

# semblas_folder(NAME [LIBRARY...]): the static library semblas_NAME, of this folder's sources.
function(semblas_folder name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_library(semblas_${name} STATIC ${sources})
  target_include_directories(semblas_${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(semblas_${name} PUBLIC ${ARGN})
endfunction()
