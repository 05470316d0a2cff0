tuneyard_layer(coordinator USES cache)
