# Installs what other projects need to find semblas. None of it names the prefix, so an
# installation can be moved.

include(CMakePackageConfigHelpers)

configure_file(${CMAKE_CURRENT_LIST_DIR}/semblas.pc.in semblas.pc @ONLY)
write_basic_package_version_file(semblas-config-version.cmake COMPATIBILITY SameMinorVersion)

install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/semblas DESTINATION include)
install(FILES ${PROJECT_BINARY_DIR}/semblas.pc DESTINATION lib/pkgconfig)
install(FILES ${CMAKE_CURRENT_LIST_DIR}/semblas-config.cmake
  ${PROJECT_BINARY_DIR}/semblas-config-version.cmake DESTINATION lib/cmake/semblas)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE DESTINATION share/doc/semblas)
