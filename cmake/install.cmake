# The program, the C++ API and its CMake package. The build folder is such a package too.
include(CMakePackageConfigHelpers)

set(package lib/cmake/Tuneyard)
write_basic_package_version_file(${package}/TuneyardConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
configure_file(cmake/TuneyardConfig.cmake ${package}/TuneyardConfig.cmake COPYONLY)
export(TARGETS runtime NAMESPACE Tuneyard:: FILE ${package}/TuneyardTargets.cmake)

# The library finds the program in ../bin.
install(TARGETS tuneyard RUNTIME DESTINATION bin COMPONENT product)
install(TARGETS runtime EXPORT TuneyardTargets LIBRARY DESTINATION lib COMPONENT product)
install(DIRECTORY runtime/include/tuneyard ${DLPACK_HEADERS}/dlpack DESTINATION include
  COMPONENT product)
install(EXPORT TuneyardTargets NAMESPACE Tuneyard:: DESTINATION ${package} COMPONENT product)
install(FILES cmake/TuneyardConfig.cmake ${PROJECT_BINARY_DIR}/${package}/TuneyardConfigVersion.cmake
  DESTINATION ${package} COMPONENT product)
