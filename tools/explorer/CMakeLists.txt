file(GLOB explorer_sources CONFIGURE_DEPENDS *.cc)
add_library(explorer STATIC ${explorer_sources})
target_compile_options(explorer PRIVATE -O1 ${TUNEYARD_WARNINGS})
target_link_libraries(explorer PUBLIC tuneyard_runtime
  PRIVATE PkgConfig::httplib nlohmann_json::nlohmann_json)

# The program carries the page's files as text.
file(GLOB assets CONFIGURE_DEPENDS assets/*)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${assets})
set(entries "")
foreach(asset ${assets})
  cmake_path(GET asset FILENAME name)
  file(READ ${asset} text)
  string(APPEND entries "{\"${name}\", R\"embedded(${text})embedded\"},\n")
endforeach()
file(CONFIGURE OUTPUT embedded/assets.inc CONTENT "@entries@" @ONLY)
set_source_files_properties(assets.cc PROPERTIES INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR})
