tuneyard_layer(cache USES protocol LINKS PkgConfig::rocksdb PkgConfig::hiredis nlohmann_json::nlohmann_json)
tuneyard_schemas(tuneyard_cache records.capnp)
