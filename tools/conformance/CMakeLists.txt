# The checks of generated code that gpu-report and the tests share.
file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(conformance STATIC ${sources})
target_compile_options(conformance PRIVATE -Os ${TUNEYARD_WARNINGS})
target_link_libraries(conformance PUBLIC tuneyard_runtime PRIVATE nlohmann_json::nlohmann_json)
