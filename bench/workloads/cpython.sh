#!/bin/sh
# Generates what CPython's build would, and a file in units/ for each of its source files.
# usage: cpython.sh SOURCE_FOLDER
set -eu
"$1/configure" --host=aarch64-linux-gnu --build="$(uname -m)-pc-linux-gnu" --with-computed-gotos \
  --with-build-python=python3.11 --disable-ipv6 ac_cv_file__dev_ptmx=no ac_cv_file__dev_ptc=no
make Modules/config.c Python/deepfreeze/deepfreeze.c Python/frozen_modules/getpath.h
mkdir -p units
# shellcheck disable=SC2016 # The brackets are make's.
for object in $(make -s --eval 'objects: ; @echo $(LIBRARY_OBJS)' objects); do
  echo "#include <${object%.o}.c>" >"units/$(basename "$object" .o).c"
done
