#!/bin/sh
# Cleans up after a sandbox, even one whose process was killed: standard input closes either way.
# Reads "add GROUP" and "remove GROUP" lines, then kills the process groups left and removes folder $1.
groups=' '
while read -r verb group; do
    case $verb in
    add) groups="$groups$group " ;;
    remove) groups="${groups%% "$group" *} ${groups#* "$group" }" ;;
    esac
done
for group in $groups; do
    kill -s KILL -- "-$group"
done
# The sandbox may have died between starting a process and reporting it. On Linux, find such a process by its HOME.
grep -lsFz "HOME=$1/" /proc/[0-9]*/environ | while IFS=/ read -r _ _ process _; do
    kill -s KILL -- "-$process" "$process"
done
# A dying process may still add a file, and a build may have made folders read-only.
rm -rf -- "$1" || { sleep 1; chmod -R u+rwx -- "$1"; rm -rf -- "$1"; }
