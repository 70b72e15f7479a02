# etmprof_train(NAME TARGET app [ARGS word...] [DEPENDS file...] [SYSROOT dir])
#
# A project builds each target once, with flags that are settled before anything has run. So the
# optimised build is a second one of the same project, in the folder NAME.build, with this one's settings.
# There, this call stands for etmprof_optimize().

function(etmprof_train name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "TARGET;SYSROOT" "ARGS;DEPENDS")
  if(DEFINED arg_UNPARSED_ARGUMENTS OR NOT arg_TARGET)
    message(FATAL_ERROR "Write etmprof_train(NAME TARGET app [ARGS word...] [DEPENDS file...]).")
  endif()
  if(_ETMPROF_TRAINED)
    if(name STREQUAL _ETMPROF_TRAINED)
      etmprof_optimize("${arg_TARGET}" PROFILE "${_ETMPROF_TRAINED_PROFILE}")
    endif()
    return()
  endif()
  etmprof_traceable("${arg_TARGET}")

  get_property(etmprof GLOBAL PROPERTY _ETMPROF_EXECUTABLE)
  set(stem "${CMAKE_CURRENT_BINARY_DIR}/${name}")
  set(program "$<TARGET_FILE:${arg_TARGET}>")
  set(format llvm)
  if(CMAKE_C_COMPILER_ID STREQUAL GNU OR CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    set(format gcov)
  endif()
  if(NOT arg_SYSROOT)
    set(arg_SYSROOT "${CMAKE_SYSROOT}")
  endif()
  list(TRANSFORM arg_SYSROOT REPLACE "^(.+)$" "--sysroot=\\1")
  add_custom_command(
    OUTPUT "${stem}.blist" "${stem}.profile"
    COMMAND "${etmprof}" record --qemu --strict ${arg_SYSROOT} -o "${stem}.blist" -- "${program}" ${arg_ARGS}
    COMMAND "${etmprof}" profile "${stem}.blist" --for "${program}" --symdir "${CMAKE_BINARY_DIR}"
            --format ${format} -o "${stem}.profile"
    DEPENDS "${arg_TARGET}" ${arg_DEPENDS}
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
    COMMENT "Training ${arg_TARGET} under QEMU"
    VERBATIM)
  add_custom_target("${name}" ALL
    COMMAND "${CMAKE_COMMAND}" -S "${CMAKE_SOURCE_DIR}" -B "${stem}.build" -G "${CMAKE_GENERATOR}"
            -C "${CMAKE_BINARY_DIR}/etmprof-settings.cmake" --log-level=WARNING
            "-D_ETMPROF_TRAINED=${name}" "-D_ETMPROF_TRAINED_PROFILE=${stem}.profile"
    COMMAND "${CMAKE_COMMAND}" --build "${stem}.build" --config $<CONFIG> --target "${arg_TARGET}"
    DEPENDS "${stem}.profile"
    COMMENT "Optimising ${arg_TARGET} in ${stem}.build"
    VERBATIM)
  cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}" CALL _etmprof_save_settings)
endfunction()

function(_etmprof_save_settings)
  set(script "")
  get_cmake_property(names CACHE_VARIABLES)
  foreach(name IN LISTS names)
    get_property(type CACHE "${name}" PROPERTY TYPE)
    if(NOT type MATCHES "INTERNAL|STATIC")
      string(REPLACE UNINITIALIZED STRING type "${type}")
      string(APPEND script "set([==[${name}]==] [==[$CACHE{${name}}]==] CACHE ${type} \"\" FORCE)\n")
    endif()
  endforeach()
  file(WRITE "${CMAKE_BINARY_DIR}/etmprof-settings.cmake" "${script}")
endfunction()
