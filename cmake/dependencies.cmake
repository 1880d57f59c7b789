find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(LIBRARIES REQUIRED IMPORTED_TARGET json-c libzip libxxhash libpng libjpeg sleef
                  zlib)

# BLIS has no pkg-config file on Debian. The serial build is wanted: the threads are nnprobe's own.
find_path(BLIS_INCLUDE_DIR blis.h PATH_SUFFIXES blis-serial blis REQUIRED)
find_library(BLIS_LIBRARY blis PATH_SUFFIXES blis-serial REQUIRED)

add_library(nnprobe_dependencies INTERFACE)
target_include_directories(nnprobe_dependencies SYSTEM INTERFACE ${BLIS_INCLUDE_DIR})
target_link_libraries(nnprobe_dependencies
                      INTERFACE PkgConfig::LIBRARIES ${BLIS_LIBRARY} Threads::Threads m
                                ${CMAKE_DL_LIBS})
