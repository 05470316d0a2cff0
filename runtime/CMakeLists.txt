tuneyard_layer(runtime USES coordinator worker LINKS nlohmann_json::nlohmann_json tomlplusplus::tomlplusplus)
