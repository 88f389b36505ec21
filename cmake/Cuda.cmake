# Finds the CUDA Toolkit, 12 or 13: as NVIDIA installs it, or laid out as its PyPI wheels or
# conda-forge's packages are. CMake's own module needs the unversioned links that wheels lack.
#
# Gives SEMBLAS_NVCC, SEMBLAS_CUDA_MAJOR, the libraries SEMBLAS_CUDART (static) and SEMBLAS_CUBLAS,
# the target semblas_cuda_headers, and the functions below.

set(SEMBLAS_CUDA_ARCHITECTURES "" CACHE STRING
  "Compute capabilities to compile for, as in 80;90. The last also serves newer GPUs.")

include(${CMAKE_CURRENT_LIST_DIR}/Toolkit.cmake)
execute_process(COMMAND ${SEMBLAS_NVCC} --version OUTPUT_VARIABLE nvcc_banner)
if(NOT nvcc_banner MATCHES "release (12|13)\\.")
  message(FATAL_ERROR "${SEMBLAS_NVCC} is not of CUDA 12 or 13. Set CUDAToolkit_ROOT to one that is.")
endif()
set(SEMBLAS_CUDA_MAJOR ${CMAKE_MATCH_1})

block()
  file(REAL_PATH ${SEMBLAS_NVCC} nvcc)
  cmake_path(GET nvcc PARENT_PATH bin)
  cmake_path(GET bin PARENT_PATH root)
  set(roots ${root} ${root}/targets/${CMAKE_SYSTEM_PROCESSOR}-linux ${root}/targets/sbsa-linux)
  find_path(SEMBLAS_CUDA_INCLUDE cuda_runtime_api.h HINTS ${roots} PATH_SUFFIXES include REQUIRED)
  find_path(SEMBLAS_CUBLAS_INCLUDE cublas_v2.h HINTS ${roots} PATH_SUFFIXES include REQUIRED)
  find_path(SEMBLAS_CUSOLVER_INCLUDE cusolverDn.h HINTS ${roots} PATH_SUFFIXES include REQUIRED)
  find_path(SEMBLAS_NVTX_INCLUDE nvtx3/nvToolsExt.h
    HINTS ${roots} PATH_SUFFIXES include NO_DEFAULT_PATH)
  find_library(SEMBLAS_CUDART libcudart_static.a HINTS ${roots} PATH_SUFFIXES lib64 lib REQUIRED)
  find_library(SEMBLAS_CUBLAS libcublas.so.${SEMBLAS_CUDA_MAJOR}
    HINTS ${roots} PATH_SUFFIXES lib64 lib REQUIRED)
endblock()

add_library(semblas_cuda_headers INTERFACE)
target_include_directories(semblas_cuda_headers SYSTEM INTERFACE
  ${SEMBLAS_CUDA_INCLUDE} ${SEMBLAS_CUBLAS_INCLUDE} ${SEMBLAS_CUSOLVER_INCLUDE}
  $<$<BOOL:${SEMBLAS_NVTX_INCLUDE}>:${SEMBLAS_NVTX_INCLUDE}>)

# semblas_nvcc(TARGET SOURCE): compiles one .cu file of this folder into the target.
function(semblas_nvcc target source)
  set(architectures ${SEMBLAS_CUDA_ARCHITECTURES})
  if(NOT architectures AND CMAKE_BUILD_TYPE STREQUAL "Debug")
    set(architectures 75)
  elseif(NOT architectures)
    set(architectures 75 80 89 90)
  endif()
  list(GET architectures -1 newest)
  list(TRANSFORM architectures REPLACE ".+" "-gencode=arch=compute_\\0,code=sm_\\0")
  cmake_path(GET source FILENAME name)
  set(object ${CMAKE_CURRENT_BINARY_DIR}/${name}.o)
  # Warnings are errors, since a call to a host function is only a warning and empties the kernel.
  add_custom_command(OUTPUT ${object}
    COMMAND ${CMAKE_CUDA_COMPILER_LAUNCHER} ${SEMBLAS_NVCC} -ccbin ${CMAKE_CXX_COMPILER}
      -std=c++20 -O2 -Werror all-warnings -Xcompiler=-fPIC,-fvisibility=hidden
      ${architectures} -gencode=arch=compute_${newest},code=compute_${newest}
      -I${PROJECT_SOURCE_DIR} -I${SEMBLAS_CUDA_INCLUDE}
      -MD -MF ${object}.d -c ${CMAKE_CURRENT_SOURCE_DIR}/${source} -o ${object}
    DEPENDS ${source} DEPFILE ${object}.d COMMENT "Building CUDA object ${name}.o" VERBATIM)
  target_sources(${target} PRIVATE ${object})
endfunction()

# semblas_module(TARGET OUTPUT_NAME [SOURCE...]): lib/semblas/libOUTPUT_NAME.so, of the back end and
# these sources. They, or libraries linked to the target, supply CUDA, launch and open_platform.
function(semblas_module target output_name)
  set(exports ${PROJECT_SOURCE_DIR}/device/cuda/exports.map)
  add_library(${target} MODULE ${ARGN})
  target_link_libraries(${target} PRIVATE semblas_backend)
  target_link_options(${target} PRIVATE
    -shared-libgcc LINKER:-z,defs LINKER:--gc-sections LINKER:--version-script=${exports})
  if(NOT SEMBLAS_SANITIZE)  # Sanitizers must see every new, delete and throw.
    target_link_options(${target} PRIVATE -static-libstdc++)
  endif()
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${output_name} LINK_DEPENDS ${exports}
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/semblas)
  install(TARGETS ${target} LIBRARY DESTINATION lib/semblas)
endfunction()
