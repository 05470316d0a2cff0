find_library(CSV_LIBRARY csv REQUIRED)
tuneyard_layer(runtime USES coordinator worker kinds LINKS ${CSV_LIBRARY} nlohmann_json::nlohmann_json
  tomlplusplus::tomlplusplus EXCEPT "/runtime/api/(model/)?[^/]*$")
# Nothing calls kinds.cc, so the linker is told to keep it.
target_link_options(tuneyard_runtime INTERFACE -Wl,--undefined=tuneyard_kinds)

# The public API: libtuneyard.so, which shows nothing but what include/ declares.
find_path(DLPACK_HEADERS dlpack/dlpack.h REQUIRED)
file(GLOB api_sources CONFIGURE_DEPENDS api/*.cc api/model/*.cc)
add_library(runtime SHARED ${api_sources})
add_library(Tuneyard::runtime ALIAS runtime)
target_compile_options(runtime PRIVATE ${TUNEYARD_WARNINGS})
target_compile_features(runtime PUBLIC cxx_std_20)
target_include_directories(runtime PUBLIC
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
target_include_directories(runtime SYSTEM PUBLIC
  $<BUILD_INTERFACE:${DLPACK_HEADERS}> $<INSTALL_INTERFACE:include/tuneyard/third_party>)
target_link_libraries(runtime PRIVATE tuneyard_runtime nlohmann_json::nlohmann_json)
# It has threads and fork handlers, so it may never be unloaded.
target_link_options(runtime PRIVATE -Wl,--exclude-libs,ALL -Wl,--no-undefined -Wl,-z,nodelete)
set_target_properties(runtime PROPERTIES OUTPUT_NAME tuneyard
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
add_dependencies(runtime tuneyard)
