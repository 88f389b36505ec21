find_package(CLI11 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(semblas_command ${sources})
set_target_properties(semblas_command PROPERTIES OUTPUT_NAME semblas)
target_link_libraries(semblas_command PRIVATE semblas_blas CLI11::CLI11)
target_link_options(semblas_command PRIVATE LINKER:--gc-sections)
# The parser runs once, and optimizing it would double the time that this folder takes to build.
set_source_files_properties(main.cpp PROPERTIES
  COMPILE_OPTIONS -O0 COMPILE_DEFINITIONS SEMBLAS_VERSION="${PROJECT_VERSION}")
add_dependencies(semblas_command semblas semblas_sim_module)

install(TARGETS semblas_command RUNTIME DESTINATION bin)
