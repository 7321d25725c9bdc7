#!/bin/sh
# The client of a service that keeps lists, and takes no idempotency key.
#   forge.sh add LIST ITEM
#   forge.sh has LIST ITEM    exits 0 if it is there, and 3 if it is not
set -eu
case $1 in
add) curl -fsS "$FORGE_URL/$2" --data-raw "$3" ;;
has)
	items=$(curl -fsS "$FORGE_URL/$2")
	printf '%s\n' "$items" | grep -Fx -- "$3" || exit 3
	;;
*) exit 2 ;;
esac
