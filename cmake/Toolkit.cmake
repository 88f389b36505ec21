# Chooses the CUDA Toolkit: the one named by the user, else the first that is new enough of those in
# the usual places and the one that tools/setup.sh fetched. That script runs this file to learn
# whether there is any.

function(semblas_compiles_cxx20 result nvcc)
  execute_process(COMMAND ${nvcc} --version OUTPUT_VARIABLE version ERROR_QUIET)
  if(NOT version MATCHES "release ([0-9]+)" OR CMAKE_MATCH_1 LESS 12)
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()

if(NOT CMAKE_CUDA_COMPILER AND "$ENV{CUDACXX}" STREQUAL "")
  cmake_path(GET CMAKE_CURRENT_LIST_DIR PARENT_PATH semblas_root)
  find_program(semblas_nvcc nvcc NO_CACHE VALIDATOR semblas_compiles_cxx20
    HINTS ${CUDAToolkit_ROOT} ENV CUDAToolkit_ROOT ENV CUDA_HOME ENV CUDA_PATH
    PATHS /usr/local/cuda /opt/cuda ${semblas_root}/.deps/cuda
    PATH_SUFFIXES bin)
  if(NOT semblas_nvcc)
    message(FATAL_ERROR "Found no CUDA Toolkit of version 12 or later. "
      "Set CUDACXX to its nvcc, or run tools/setup.sh, which fetches one.")
  endif()
  set(CMAKE_CUDA_COMPILER ${semblas_nvcc} CACHE FILEPATH "The CUDA compiler")
endif()
