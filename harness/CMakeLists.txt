tuneyard_layer(harness USES executor)
# Its loops must run at the machine's peak, in a debug build too.
set_source_files_properties(roofline.cc PROPERTIES COMPILE_OPTIONS "-O2;-ffp-contract=fast")
