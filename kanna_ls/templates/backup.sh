#!/bin/sh
# Archive a folder, and keep only the newest archives
# cron: /cron inline 0 3 * * * trigger="{script}" on=exit_non_zero to=notify catchup=1d
#
# You hear only of a failure, and no model is used. A trigger has 30 seconds: for a large folder,
# raise trigger_timeout under [jobs] in config.toml.

# Settings. Relative paths start from FOLDER.
SOURCE=.
DESTINATION=$HOME/backups
KEEP=7
PATH=/opt/homebrew/bin:/usr/local/bin:/usr/bin:/bin
FOLDER=$(dirname "$0")

set -u
export PATH LC_ALL=C CDPATH=
umask 077

fail() {
    printf 'Backup failed: %s\n' "$1" >&2
    exit 1
}

case $KEEP in
    '' | 0* | *[!0-9]*) fail "KEEP must be a whole number from 1 up" ;;
esac
cd -- "$FOLDER" || fail "cannot enter $FOLDER"
source=$(cd -- "$SOURCE" && pwd -P) || fail "cannot enter $SOURCE"
mkdir -p -- "$DESTINATION" || fail "cannot create $DESTINATION"
cd -- "$DESTINATION" || fail "cannot enter $DESTINATION"
case $(pwd -P)/ in
    "${source%/}"/*) fail "DESTINATION is inside SOURCE, so each archive would hold the others" ;;
esac

# With the checksum of the path, two folders of one name never prune each other's archives.
name=${source##*/}-$(printf '%s' "$source" | cksum | cut -d ' ' -f 1)
archive=$name-$(date -u +%Y%m%dT%H%M%SZ).tar.gz
stamp='[0-9][0-9][0-9][0-9][0-9][0-9][0-9][0-9]T[0-9][0-9][0-9][0-9][0-9][0-9]Z'

# An archive gets its real name only once it has been read back.
partial=./$archive.$$.partial
trap 'rm -f "$partial"' EXIT
trap 'exit 1' HUP INT TERM
tar -czf "$partial" -C "${source%/*}/" "./${source##*/}" || fail "cannot archive $source"
tar -tzf "$partial" >/dev/null || fail "the new archive cannot be read"
mv -f "$partial" "./$archive" || fail "cannot name the new archive"
printf 'Saved %s as %s\n' "$source" "$(pwd -P)/$archive"

# Oldest first. The new archive always stays, even if the clock was set back.
# shellcheck disable=SC2086 # $stamp is a pattern
set -- "./$name"-$stamp.tar.gz
surplus=$(($# - KEEP))
for old in "$@"; do
    if [ "$surplus" -gt 0 ] && [ "$old" != "./$archive" ]; then
        rm -f "$old" || fail "cannot remove $old"
        printf 'Removed %s\n' "${old#./}"
        surplus=$((surplus - 1))
    fi
done
# What runs that were killed left behind.
# shellcheck disable=SC2086
rm -f "./$name"-$stamp.tar.gz.*.partial
