#!/usr/bin/env bash
# Unpacks the upstream sources of Debian packages, each as FOLDER/PACKAGE, from the mirror that this
# machine uses. It needs no root, and leaves the system's package lists alone.
# usage: fetch_sources.sh FOLDER PACKAGE...
set -euo pipefail
folder=$1 missing=()
for package in "${@:2}"; do [[ -d $folder/$package ]] || missing+=("$package"); done
((${#missing[@]})) || exit 0

echo "Fetching the sources of ${missing[*]}" >&2
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$work/lists/partial" "$folder"
# shellcheck disable=SC2016 # The brackets are apt's.
apt-get indextargets --format 'deb-src $(REPO_URI) $(RELEASE) main' 'Label: Debian' |
  sort -u >"$work/sources.list"
apt=(apt-get -qq -o "Dir::Etc::SourceList=$work/sources.list" -o Dir::Etc::SourceParts=/dev/null
  -o "APT::Sandbox::User=$(id -un)" -o "Dir::Cache=$work" -o "Dir::State::Lists=$work/lists")
"${apt[@]}" update
for package in "${missing[@]}"; do
  (cd "$work" && "${apt[@]}" source --download-only "$package")
  mkdir "$work/$package"
  tar -x -C "$work/$package" --strip-components=1 -f "$work/$package"_*.orig.tar.?z
  mv "$work/$package" "$folder"
done
