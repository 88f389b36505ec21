# Sets SEMBLAS_NVCC to the first nvcc of CUDA 12 or 13: of those named by the user, those in the
# usual places, and the one that tools/setup.sh fetched. That script runs this file by itself, to
# learn whether there is any.

function(semblas_accepts_nvcc result nvcc)
  execute_process(COMMAND ${nvcc} --version OUTPUT_VARIABLE banner ERROR_QUIET)
  if(NOT banner MATCHES "release (12|13)\\.")
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()

find_program(SEMBLAS_NVCC nvcc VALIDATOR semblas_accepts_nvcc NO_DEFAULT_PATH
  HINTS ${CUDAToolkit_ROOT} ENV CUDAToolkit_ROOT ENV CUDA_HOME ENV CUDA_PATH PATH_SUFFIXES bin)
find_program(SEMBLAS_NVCC nvcc VALIDATOR semblas_accepts_nvcc
  PATHS /usr/local/cuda /opt/cuda ${CMAKE_CURRENT_LIST_DIR}/../.deps/cuda PATH_SUFFIXES bin)
if(CMAKE_SCRIPT_MODE_FILE AND NOT SEMBLAS_NVCC)
  message(FATAL_ERROR "No nvcc of CUDA 12 or 13 was found.")
endif()
