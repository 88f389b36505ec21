# cmake -DNM=nm -DMODULE=FILE -P check_exports.cmake: a module exports its entry point alone.
execute_process(COMMAND ${NM} --dynamic --defined-only --format=just-symbols ${MODULE}
  OUTPUT_VARIABLE exports OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
if(NOT exports STREQUAL "semblas_open_module")
  message(FATAL_ERROR "${MODULE} exports:\n${exports}")
endif()
