tuneyard_layer(worker USES protocol LINKS nlohmann_json::nlohmann_json)
tuneyard_schemas(tuneyard_worker sandbox.capnp)
