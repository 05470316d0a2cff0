tuneyard_layer(coordinator USES cache LINKS PkgConfig::httplib)
