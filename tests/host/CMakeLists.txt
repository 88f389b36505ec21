semblas_tests(host semblas_host)
target_compile_definitions(host_tests PRIVATE
  SYSTEM_LIBDIR="/usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}")
