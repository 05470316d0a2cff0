tuneyard_layer(tuner USES executor LINKS Eigen3::Eigen)
