tuneyard_layer(protocol USES tuner LINKS PkgConfig::zmq PkgConfig::sodium)
tuneyard_schemas(tuneyard_protocol common.capnp messages.capnp)
