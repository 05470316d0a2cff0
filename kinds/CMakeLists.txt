tuneyard_layer(kinds USES harness planner LINKS nlohmann_json::nlohmann_json)
file(GLOB host_sources CONFIGURE_DEPENDS python/tuneyard_host/*.py)
tuneyard_embed(python/host.cc host ${host_sources})
