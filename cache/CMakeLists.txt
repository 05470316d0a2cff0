tuneyard_layer(cache USES protocol LINKS PkgConfig::rocksdb)
tuneyard_schemas(tuneyard_cache records.capnp)
