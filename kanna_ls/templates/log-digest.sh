#!/bin/sh
# Count the errors and warnings that a log has gained since the last run
# cron: /cron Say which of these log lines need action, and why: {output} spawn 0 8 * * * trigger="{script}" permissions=read catchup=1d
#
# It prints nothing when there is nothing new, and then no model is used. Every run counts as the
# last run, also one by hand.

# Settings. Relative paths start from FOLDER.
LOG=app.log
PATTERN='error|fatal|panic|exception|warn'
TOP=20
STATE=${XDG_STATE_HOME:-$HOME/.local/state}/log-digest
PATH=/opt/homebrew/bin:/usr/local/bin:/usr/bin:/bin
FOLDER=$(dirname "$0")

set -u
export PATH LC_ALL=C CDPATH=

fail() {
    printf 'No digest: %s\n' "$1" >&2
    exit 1
}

cd -- "$FOLDER" || fail "cannot enter $FOLDER"
if [ ! -f "$LOG" ] || [ ! -r "$LOG" ]; then
    fail "cannot read $LOG from $PWD"
fi
echo | grep -Eq -e "$PATTERN"
[ $? -le 1 ] || fail "PATTERN is not a valid regular expression"
mkdir -p -- "$STATE" || fail "cannot create $STATE"
mark=$STATE/$(printf '%s' "$PWD $LOG $PATTERN" | cksum | cut -d ' ' -f 1)

# A log with fewer lines than before, or another first line, has been rotated.
lines=$(($(wc -l <"$LOG")))
first=$(head -n 1 <"$LOG" | cksum)
seen=0
if [ -f "$mark" ] && read -r old_lines old_first <"$mark" &&
    [ "$old_first" = "$first" ] && [ "$old_lines" -le "$lines" ]; then
    seen=$old_lines
fi

# Lines that differ only in their numbers, such as times and ids, count as one kind.
awk -v seen="$seen" -v lines="$lines" 'NR > lines { exit } NR > seen' <"$LOG" |
    grep -aEi -e "$PATTERN" |
    awk '
        { sub(/\r$/, ""); kind = $0; gsub(/[0-9]+/, "0", kind); count[kind]++; latest[kind] = $0 }
        END { for (kind in count) printf "%d x %s\n", count[kind], substr(latest[kind], 1, 300) }
    ' |
    sort -k 1,1nr -k 3 |
    awk -v top="$TOP" '
        NR <= top { print }
        NR > top { rest += $1 }
        END { if (rest) printf "and %d more of other kinds\n", rest }
    ' || fail "cannot summarise $LOG"

printf '%s %s\n' "$lines" "$first" >"$mark" || fail "cannot write $mark"
