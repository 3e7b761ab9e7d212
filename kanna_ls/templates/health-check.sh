#!/bin/sh
# Check that URLs answer and that disks have room
# cron: /cron inline every 5m trigger="{script}" on=changed to=notify
#
# It prints the same text for as long as the same things are wrong. So with on=changed you hear
# once of a failure and once of the recovery, and no model is used.

# Settings. A list has one item on each line.
URLS="
http://localhost:8080/health
"
DISKS="
/
"
FULL_PERCENT=90
WAIT_SECONDS=10
PATH=/opt/homebrew/bin:/usr/local/bin:/usr/bin:/bin
FOLDER=$(dirname "$0")

set -fu
export PATH LC_ALL=C
CDPATH='' cd -- "$FOLDER" || exit 2
IFS='
'

check_url() {
    status=$(curl --silent --location --output /dev/null --write-out '%{http_code}' \
        --max-time "$WAIT_SECONDS" --url "$1")
    result=$?
    case $result:$status in
        0:2??) ;;
        0:*) echo "DOWN $1: HTTP $status" ;;
        6:*) echo "DOWN $1: no such host" ;;
        7:*) echo "DOWN $1: cannot connect" ;;
        28:*) echo "DOWN $1: no answer within $WAIT_SECONDS s" ;;
        127:*) echo "UNKNOWN $1: curl is not on the script's PATH" ;;
        *) echo "DOWN $1: curl exited with $result" ;;
    esac
}

check_disk() {
    # The name of a file system may hold spaces, so the column is found by its per cent sign.
    used=$(df -P -- "$1" 2>/dev/null | sed -n '2s/.* \([0-9][0-9]*\)% .*/\1/p')
    if [ -z "$used" ]; then
        echo "UNKNOWN $1: cannot read its disk"
    elif ! [ "$used" -lt "$FULL_PERCENT" ]; then
        echo "FULL $1: $FULL_PERCENT% or more is used"
    fi
}

# All at once, since a trigger has 30 seconds however many URLs hang.
problems=$(
    {
        for url in $URLS; do check_url "$url" & done
        for disk in $DISKS; do check_disk "$disk"; done
        wait
    } | sort
)

if [ -n "$problems" ]; then
    printf '%s\n' "$problems"
    exit 1
fi
echo "All is well."
