# One folder builds the program to be traced, and another, with -DPROFILE=FILE, the optimised one.
cmake_minimum_required(VERSION 3.19)
project(router CXX)

set(PROFILE "" CACHE FILEPATH "From `etmprof profile`. Empty for the build to be traced.")
find_program(ETMPROF etmprof REQUIRED)

set(compiler "'${CMAKE_CXX_COMPILER}' ${CMAKE_CXX_COMPILER_ARG1}")
if(CMAKE_CXX_COMPILER_TARGET AND CMAKE_CXX_COMPILER_ID MATCHES Clang)
  string(APPEND compiler " --target=${CMAKE_CXX_COMPILER_TARGET}")
endif()
execute_process(
  COMMAND "${ETMPROF}" flags ${PROFILE} --compiler "${compiler}"
  OUTPUT_VARIABLE profile_flags OUTPUT_STRIP_TRAILING_WHITESPACE
  COMMAND_ERROR_IS_FATAL ANY)
# SHELL: keeps the line's quoting, and keeps CMake from dropping a repeated -mllvm.
add_compile_options("SHELL:${profile_flags}")
add_link_options("SHELL:${profile_flags}")

if(PROFILE)
  # A new profile may need other flags, and changes every object.
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${PROFILE}")
  file(SHA1 "${PROFILE}" profile_hash)
  add_compile_definitions("PROFILE_HASH=${profile_hash}")
endif()

add_executable(router ../router.cc)
