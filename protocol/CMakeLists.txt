tuneyard_layer(protocol USES tuner LINKS PkgConfig::zmq)
tuneyard_schemas(tuneyard_protocol common.capnp messages.capnp)
