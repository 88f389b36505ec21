semblas_folder(host semblas_core ${CMAKE_DL_LIBS})
set_source_files_properties(search.cpp PROPERTIES COMPILE_DEFINITIONS
  "SEMBLAS_HOST_LIBRARY=\"${SEMBLAS_HOST_NAME}\";SEMBLAS_SYSTEM_LIBDIR=\"/usr/lib/${CMAKE_SYSTEM_PROCESSOR}-linux-gnu\"")
