# find_package(semblas) gives:
#   semblas::semblas                                 libsemblas.so and <semblas/semblas.h>
#   semblas::blas, semblas::cblas, semblas::lapack   the complete stand-ins
#   semblas::mp                                      libsemblas-mp.so, if it was built

get_filename_component(_semblas_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)

if(NOT TARGET semblas::semblas)
  add_library(semblas::semblas SHARED IMPORTED)
  set_target_properties(semblas::semblas PROPERTIES
    IMPORTED_LOCATION "${_semblas_prefix}/lib/libsemblas.so"
    INTERFACE_INCLUDE_DIRECTORIES "${_semblas_prefix}/include")
  foreach(_semblas_name IN ITEMS blas cblas lapack)
    add_library(semblas::${_semblas_name} SHARED IMPORTED)
    set_target_properties(semblas::${_semblas_name} PROPERTIES
      IMPORTED_LOCATION "${_semblas_prefix}/lib/semblas/lib${_semblas_name}.so.3")
  endforeach()
  set_target_properties(semblas::cblas semblas::lapack PROPERTIES
    INTERFACE_LINK_LIBRARIES semblas::blas)
  if(EXISTS "${_semblas_prefix}/lib/libsemblas-mp.so")
    add_library(semblas::mp SHARED IMPORTED)
    set_target_properties(semblas::mp PROPERTIES
      IMPORTED_LOCATION "${_semblas_prefix}/lib/libsemblas-mp.so"
      INTERFACE_INCLUDE_DIRECTORIES "${_semblas_prefix}/include"
      INTERFACE_LINK_LIBRARIES "mpc;mpfr;gmp")
  endif()
endif()

unset(_semblas_name)
unset(_semblas_prefix)
