tuneyard_layer(harness USES executor)
