tuneyard_layer(worker USES protocol)
tuneyard_schemas(tuneyard_worker sandbox.capnp)
