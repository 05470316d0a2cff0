file(GLOB explorer_sources CONFIGURE_DEPENDS *.cc)
add_library(explorer STATIC ${explorer_sources})
target_compile_options(explorer PRIVATE -Os ${TUNEYARD_WARNINGS})
target_link_libraries(explorer PUBLIC tuneyard_runtime
  PRIVATE PkgConfig::httplib nlohmann_json::nlohmann_json)

# The program carries the page's files as text.
file(GLOB assets CONFIGURE_DEPENDS assets/*)
tuneyard_embed(assets.cc assets ${assets})
