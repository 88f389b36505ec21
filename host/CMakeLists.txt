set(SEMBLAS_HOST_LIBRARY libopenblas.so.0 CACHE STRING
  "The BLAS and LAPACK behind the stand-ins, with 32-bit integers: a soname or a full path")

semblas_folder(host semblas_core ${CMAKE_DL_LIBS})
set_source_files_properties(search.cpp PROPERTIES COMPILE_DEFINITIONS
  "SEMBLAS_HOST_LIBRARY=\"${SEMBLAS_HOST_LIBRARY}\";SEMBLAS_SYSTEM_LIBDIR=\"/usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}\"")
