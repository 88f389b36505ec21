semblas_module(semblas_cuda_module semblas-cuda${SEMBLAS_CUDA_MAJOR} platform.cpp cusolver.cpp)
semblas_nvcc(semblas_cuda_module launch.cu)
target_link_libraries(semblas_cuda_module PRIVATE ${SEMBLAS_CUDART} ${SEMBLAS_CUBLAS} rt dl)

# A RUNPATH, which LD_LIBRARY_PATH overrides, leads to the libraries that it was built with.
cmake_path(GET SEMBLAS_CUBLAS PARENT_PATH cublas_folder)
set_target_properties(semblas_cuda_module PROPERTIES
  INSTALL_RPATH ${cublas_folder} BUILD_WITH_INSTALL_RPATH ON)
