semblas_folder(device semblas_core semblas_host ${CMAKE_DL_LIBS})

add_subdirectory(cuda)
if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/sim/CMakeLists.txt)
  add_subdirectory(sim)
endif()
