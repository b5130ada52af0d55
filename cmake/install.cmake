# The headers, both libraries, the command, a CMake package and kiln.pc. The result may be moved as a whole.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/kiln)

install(DIRECTORY include/ TYPE INCLUDE FILES_MATCHING PATTERN *.h)
install(TARGETS kiln_command EXPORT kiln)
install(TARGETS kiln_shared kiln_static EXPORT kiln INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES LICENSE TYPE DOC)
add_custom_target(kiln_installed DEPENDS kiln_shared kiln_static kiln_command)

install(EXPORT kiln NAMESPACE kiln:: FILE kilnTargets.cmake DESTINATION ${package_dir})
install(FILES cmake/kilnConfig.cmake cmake/kilnEmbed.cmake DESTINATION ${package_dir})
write_basic_package_version_file(kilnConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/kilnConfigVersion.cmake DESTINATION ${package_dir})

file(RELATIVE_PATH include_from_lib ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
list(JOIN system_libraries " -l" private_libraries)
configure_file(cmake/kiln.pc.in kiln.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/kiln.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
