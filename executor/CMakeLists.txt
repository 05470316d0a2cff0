tuneyard_layer(executor USES kernels)
