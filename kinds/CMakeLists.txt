tuneyard_layer(kinds USES harness planner)
