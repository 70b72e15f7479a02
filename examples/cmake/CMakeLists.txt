# One folder builds the program to be traced, and another, with -DPROFILE=FILE, the optimised one.
cmake_minimum_required(VERSION 3.21)
project(router CXX)

add_library(packets STATIC packets.cc)
add_library(routing SHARED routing.cc)
add_executable(router main.cc)
target_link_libraries(router PRIVATE packets routing)

# etmprof runs on the build machine, so a cross build must not look for it in its sysroot.
find_package(etmprof REQUIRED NO_CMAKE_FIND_ROOT_PATH)
set(PROFILE "" CACHE FILEPATH "From `etmprof profile`. Empty for the first build.")
etmprof_optimize(router PROFILE "${PROFILE}")

option(TRAIN "Run it under QEMU, and build it again with that profile, in fast.build/." OFF)
if(TRAIN)
  etmprof_train(fast TARGET router ARGS 1)
endif()
