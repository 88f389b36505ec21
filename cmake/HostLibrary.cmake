# Finds the library behind the stand-ins. Gives SEMBLAS_HOST_NAME, by which it is opened at run time,
# and SEMBLAS_HOST_LINK, to which the stand-ins are linked unless it is empty.

set(SEMBLAS_HOST_LIBRARY libopenblas.so.0 CACHE STRING
  "The BLAS and LAPACK behind the stand-ins, with 32-bit integers: a soname, a full path, or any")

set(SEMBLAS_HOST_NAME ${SEMBLAS_HOST_LIBRARY})
set(SEMBLAS_HOST_LINK "")
if(SEMBLAS_HOST_LIBRARY STREQUAL "any")
  set(SEMBLAS_HOST_NAME libopenblas.so.0)  # Only the first of those that are tried.
  return()
endif()

block(PROPAGATE SEMBLAS_HOST_NAME SEMBLAS_HOST_LINK)
  set(remedy "name the site's, as in -DSEMBLAS_HOST_LIBRARY=libflexiblas.so.3 or =/path/to/libmkl_rt.so")
  if(IS_ABSOLUTE "${SEMBLAS_HOST_LIBRARY}")
    set(semblas_host_file ${SEMBLAS_HOST_LIBRARY})
  else()
    find_library(semblas_host_file "${SEMBLAS_HOST_LIBRARY}" NO_CACHE)
  endif()
  if(NOT semblas_host_file OR NOT EXISTS ${semblas_host_file} OR IS_DIRECTORY ${semblas_host_file})
    semblas_missing("the host BLAS and LAPACK, ${SEMBLAS_HOST_LIBRARY}"
      "apt: libopenblas-dev | dnf: openblas-serial | conda-forge: libopenblas\n     or ${remedy}")
  else()
    file(READ ${semblas_host_file} magic LIMIT 4 HEX)
    file(STRINGS ${semblas_host_file} dgemm REGEX "dgemm_$" LIMIT_COUNT 1)
    if(NOT magic STREQUAL "7f454c46" OR NOT dgemm)
      semblas_missing("a host BLAS: ${semblas_host_file} is no shared library with dgemm_" "${remedy}")
    elseif(semblas_host_file MATCHES "/lib(blas|lapack)\\.so[^/]*$")
      # One that has our own soname cannot be a dependency, and only its path tells it from us.
      file(REAL_PATH ${semblas_host_file} SEMBLAS_HOST_NAME)
    else()
      set(SEMBLAS_HOST_NAME ${semblas_host_file})
      set(SEMBLAS_HOST_LINK ${semblas_host_file})
      # In the system's folders the soname is enough, and follows the administrator's choice.
      if(semblas_host_file MATCHES "^(/usr)?/lib(64|/[^/]*-linux-gnu)?/[^/]*$" OR CMAKE_CROSSCOMPILING)
        set(SEMBLAS_HOST_NAME ${SEMBLAS_HOST_LIBRARY})
      endif()
    endif()
  endif()
endblock()
