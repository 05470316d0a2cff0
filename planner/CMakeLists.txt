tuneyard_layer(planner USES executor)
