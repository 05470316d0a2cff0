tuneyard_layer(executor USES kernels LINKS nlohmann_json::nlohmann_json
  EXCEPT "/executor/aten/module/")

# The module is compiled on the user's machine, so the library carries its text.
file(GLOB module_sources CONFIGURE_DEPENDS aten/module/*.h aten/module/*.cc)
tuneyard_embed(aten/module_file.cc module ${module_sources})
