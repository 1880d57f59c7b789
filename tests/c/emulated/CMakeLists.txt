# The kernels for AVX-512 and AVX-VNNI, with SIMDe standing in for those instructions. They take the
# place of the library's own, so that any processor with AVX2 can test them.
find_path(SIMDE_INCLUDE_DIR simde/x86/avx512/dpbusd.h)
if(NOT SIMDE_INCLUDE_DIR)
    message(FATAL_ERROR "The tests need SIMDe (libsimde-dev): run tools/install-packages.sh test")
endif()

file(GLOB wide_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/kernels/*_avx512*.c)
file(GLOB narrow_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/kernels/*_avxvnni.c)
set_property(SOURCE ${wide_sources} PROPERTY COMPILE_DEFINITIONS NNPROBE_AVX512_KERNEL)
set_property(SOURCE ${narrow_sources} PROPERTY COMPILE_DEFINITIONS NNPROBE_AVX2_KERNEL)
# SIMDe lets signed sums overflow where the instructions wrap.
set_property(SOURCE ${wide_sources} ${narrow_sources} PROPERTY COMPILE_OPTIONS
             ${avx2_flags} ${quick_flags} -fwrapv -Wno-psabi
             -include ${CMAKE_CURRENT_SOURCE_DIR}/instructions.h)
add_library(emulated_kernels OBJECT ${wide_sources} ${narrow_sources} processor.c)
target_include_directories(emulated_kernels SYSTEM PRIVATE ${SIMDE_INCLUDE_DIR})
target_link_libraries(emulated_kernels PUBLIC test_support)

foreach(name test_instruction_sets test_windows test_winograd test_conv_endings test_gemm test_sums)
    add_executable(${name}_emulated $<TARGET_OBJECTS:${name}>)
    target_link_libraries(${name}_emulated PRIVATE emulated_kernels)
    add_test(NAME ${name}_emulated COMMAND ${name}_emulated)
    set_tests_properties(${name}_emulated PROPERTIES SKIP_RETURN_CODE 77)
endforeach()
