tuneyard_layer(ir USES tunable LINKS nlohmann_json::nlohmann_json tomlplusplus::tomlplusplus)
# The interpreter defines the language's rounding, so the compiler may not fuse its operations.
target_compile_options(tuneyard_ir PRIVATE -ffp-contract=off)
