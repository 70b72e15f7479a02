#!/usr/bin/env bash
# Unpacks Debian packages of any architecture, without their dependencies, into a folder. It needs no
# root, and leaves the system and its package lists alone.
# usage: unpack_debs.sh ARCHITECTURE FOLDER PACKAGE...
set -euo pipefail
architecture=$1 folder=$2 packages=("${@:3}")
[[ $(cat "$folder/packages" 2>/dev/null) != "${packages[*]}" ]] || exit 0

echo "Unpacking Debian's $architecture packages in $folder" >&2
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$work"/{lists/partial,debs} "$folder"
touch "$work/status"
apt=(apt-get -qq -o "APT::Architecture=$architecture" -o "APT::Architectures::=$architecture"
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
