tuneyard_layer(tuner USES tunable LINKS Eigen3::Eigen)
