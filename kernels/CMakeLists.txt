tuneyard_layer(kernels USES ir LINKS ${CMAKE_DL_LIBS})
