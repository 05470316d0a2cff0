tuneyard_layer(executor USES kernels LINKS nlohmann_json::nlohmann_json
  EXCEPT "/executor/aten/module/")

# The module is compiled on the user's machine, so the library carries its text.
foreach(name bridge.h module.cc)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS aten/module/${name})
  file(READ aten/module/${name} text)
  file(CONFIGURE OUTPUT embedded/${name}.inc CONTENT "R\"embedded(@text@)embedded\"\n" @ONLY)
endforeach()
set_source_files_properties(aten/module_file.cc PROPERTIES
  INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR})
