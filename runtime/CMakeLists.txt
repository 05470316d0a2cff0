tuneyard_layer(runtime USES coordinator worker)
