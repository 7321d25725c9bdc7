# Put your own agent in place of this one, which greets once and then waits.
set -e
backstay do --key greeting -- sh -c 'echo "Hello from epoch $BACKSTAY_EPOCH"'
echo "started in epoch $BACKSTAY_EPOCH" >>journal
cat journal
while sleep 1; do :; done
