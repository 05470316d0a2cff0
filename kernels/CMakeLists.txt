tuneyard_layer(kernels USES ir LINKS ${CMAKE_DL_LIBS} EXCEPT "/(vendor/.*|absent)\\.cc$")
tuneyard_embed(triton/compiler.cc triton triton/compile.py)

# A back end whose headers are missing still generates source, and says why it can do no more.
foreach(backend cuda hip)
  if(${backend}_headers)
    file(GLOB sources CONFIGURE_DEPENDS ${backend}/vendor/*.cc)
    tuneyard_vendor_flags(flags ${backend})
    set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS "${flags}")
  else()
    set(sources ${backend}/absent.cc)
  endif()
  target_sources(tuneyard_kernels PRIVATE ${sources})
endforeach()
