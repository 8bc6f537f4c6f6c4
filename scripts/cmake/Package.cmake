include(GNUInstallDirs)

install(TARGETS weir DESTINATION ${CMAKE_INSTALL_SBINDIR})
install(FILES packaging/weir.8 DESTINATION ${CMAKE_INSTALL_MANDIR}/man8)
install(FILES packaging/weir.bash RENAME weir DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES packaging/weir.toml packaging/busy.html DESTINATION ${CMAKE_INSTALL_DATADIR}/weir)
install(FILES README.md CHANGELOG.md DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(FILES LICENSE RENAME copyright DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DOCDIR})

# The unit names the binary, whose place is known only when it is installed.
install(CODE "
  set(bindir \"\${CMAKE_INSTALL_PREFIX}/${CMAKE_INSTALL_SBINDIR}\")
  configure_file(\"${PROJECT_SOURCE_DIR}/packaging/weir.service.in\" \"${PROJECT_BINARY_DIR}/weir.service\" @ONLY)")
install(FILES ${PROJECT_BINARY_DIR}/weir.service DESTINATION lib/systemd/system)

set(CPACK_GENERATOR DEB)
# Stages under DESTDIR, so that the unit sees the real prefix.
set(CPACK_SET_DESTDIR ON)
set(CPACK_INSTALL_PREFIX /usr)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The weir authors")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION net)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
file(GLOB CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${PROJECT_SOURCE_DIR}/packaging/debian/*)
include(CPack)
