# lib/semblas/libsemblas-lapacke.so: Netlib's C wrappers for the routines that semblas takes. They
# serve programs whose own LAPACKE bypasses the Fortran names.
find_library(SEMBLAS_LAPACKE_ARCHIVE liblapacke.a)
if(NOT SEMBLAS_LAPACKE_ARCHIVE)
  message(STATUS "No liblapacke.a: calls through MKL's LAPACKE will stay on the host")
  return()
endif()

add_library(semblas_lapacke_module MODULE wanted.S lsame.c)
target_include_directories(semblas_lapacke_module PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(semblas_lapacke_module PRIVATE ${SEMBLAS_LAPACKE_ARCHIVE} semblas)
target_link_options(semblas_lapacke_module PRIVATE LINKER:-Bsymbolic LINKER:-z,defs)
set_target_properties(semblas_lapacke_module PROPERTIES OUTPUT_NAME semblas-lapacke
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/semblas
  BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN/..)
install(TARGETS semblas_lapacke_module LIBRARY DESTINATION lib/semblas)
# The module holds Netlib's code, whose licence must travel with it.
install(FILES /usr/share/doc/liblapacke-dev/copyright DESTINATION share/doc/semblas
  RENAME LICENSE.lapacke OPTIONAL)
