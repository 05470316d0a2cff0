tuneyard_layer(coordinator USES cache tuner LINKS PkgConfig::httplib)
