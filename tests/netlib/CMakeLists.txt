# Debian's programs cannot load a library built with sanitizers.
if(SEMBLAS_SANITIZE)
  return()
endif()

foreach(way IN ITEMS preload stand_ins)
  foreach(group IN ITEMS blas1 blas2 blas3 cblas)
    add_test(NAME netlib_${group}_${way} COMMAND /usr/bin/python3 -B
      ${CMAKE_CURRENT_SOURCE_DIR}/offloaded.py ${CMAKE_LIBRARY_OUTPUT_DIRECTORY} ${way} ${group})
  endforeach()
endforeach()

add_test(NAME netlib_eig COMMAND /usr/bin/python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/eig.py
  ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
