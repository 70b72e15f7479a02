#!/usr/bin/env bash
# Runs the README's first commands, in their order, on the last commit in a fresh Debian 12.
# usage, as root: clean_root.sh REPOSITORY
set -euo pipefail
top=$(mktemp -d -p /var/tmp)
trap 'rm -rf --one-file-system "$top"' EXIT
chmod 755 "$top"

# shellcheck disable=SC2016 # The brackets are apt's.
mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Codename: bookworm' 'Origin: Debian' | sed -n 1p)
debootstrap --variant=minbase --include=ca-certificates bookworm "$top" "$mirror"
# It reaches the same packages as this machine does.
for file in /etc/apt/sources.list /etc/apt/sources.list.d/debian.sources /etc/hosts; do
  [[ ! -f $file ]] || cp "$file" "$top$file"
done
git -c "safe.directory=$1" clone -q "$1" "$top/root/etmprof"
awk '/^```sh/ { inside = 1; next } inside && /^```/ { exit } inside' "$top/root/etmprof/README.md" \
  >"$top/root/commands"
grep -q '^./dev test' "$top/root/commands"

# The mounts end with the namespace. Bazel's sandbox needs a real root, which chroot does not give.
# shellcheck disable=SC2016 # The inner shell expands them.
unshare --mount --pid --fork sh -ec '
  mount --bind "$0" "$0"
  mount -t proc proc "$0/proc"
  mount --rbind /dev "$0/dev"
  mount --rbind /sys "$0/sys"
  cd "$0"
  pivot_root . mnt
  cd /root/etmprof
  exec env -i HOME=/root PATH=/usr/sbin:/usr/bin:/sbin:/bin "PS4=+ \$SECONDS s: " \
    bash -exc ". /root/commands; echo done"
' "$top"
