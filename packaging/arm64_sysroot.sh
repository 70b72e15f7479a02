#!/usr/bin/env bash
# Unpacks Debian's arm64 packages, without their dependencies, into a folder. It needs no root, and
# leaves the system's own package lists alone.
# usage: arm64_sysroot.sh FOLDER PACKAGE...
set -euo pipefail
folder=$1 packages=("${@:2}")
[[ $(cat "$folder/packages" 2>/dev/null) != "${packages[*]}" ]] || exit 0

echo "Unpacking Debian's arm64 packages in $folder" >&2
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$work"/{lists/partial,debs} "$folder"
touch "$work/status"
apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures::=arm64
  -o "APT::Sandbox::User=$(id -un)" -o Debug::NoLocking=true -o "Dir::Cache=$work"
  -o "Dir::State::Lists=$work/lists" -o "Dir::State::Status=$work/status")
"${apt[@]}" update
(cd "$work/debs" && "${apt[@]}" download "${packages[@]}")
for deb in "$work"/debs/*.deb; do dpkg-deb -x "$deb" "$folder"; done

# A link to an absolute path would lead out to this machine's own libraries.
find "$folder" -type l -lname '/*' ! -lname "$folder/*" -print0 | while IFS= read -r -d '' link; do
  ln -sfn "$folder$(readlink "$link")" "$link"
done
echo "${packages[*]}" >"$folder/packages"
