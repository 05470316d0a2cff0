tuneyard_layer(tuner USES executor)
