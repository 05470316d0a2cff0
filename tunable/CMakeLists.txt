tuneyard_layer(tunable USES support LINKS nlohmann_json::nlohmann_json)
