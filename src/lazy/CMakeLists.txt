# The sanitizers wrap the same functions, and must be the first to see them.
if(SEMBLAS_SANITIZE)
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(semblas_lazy SHARED ${sources})
target_include_directories(semblas_lazy PRIVATE ${PROJECT_SOURCE_DIR})
# Its thread-local variables are read in signal handlers, which must not allocate them.
target_compile_options(semblas_lazy PRIVATE -ftls-model=initial-exec)
# Before glibc 2.34 some of the wrapped functions are in these, which the program may not load.
target_link_libraries(semblas_lazy PRIVATE semblas_own_runtime ${CMAKE_DL_LIBS}
  -Wl,--push-state,--no-as-needed pthread rt -Wl,--pop-state)
target_link_options(semblas_lazy PRIVATE LINKER:-z,defs LINKER:-z,now
  LINKER:-z,nodelete LINKER:--gc-sections LINKER:--as-needed LINKER:--exclude-libs,ALL)
set_target_properties(semblas_lazy PROPERTIES OUTPUT_NAME semblas-lazy)
add_dependencies(semblas semblas_lazy)
install(TARGETS semblas_lazy LIBRARY DESTINATION lib)
