#!/bin/bash
# The walk-through. scripts/run.sh starts it, in namespaces where this host plays the gateway.
set -euo pipefail
export WEIR_PIN_DIR=${WEIR_LAB_BPFFS:?start this with scripts/run.sh}/demo WEIR_STATE_DIR=/run/weir
PATH=$WEIR_BUILD:$PATH

show() {
    printf '\n$ %s\n' "$*"
    "$@"
}

ip netns add client
ip link add g0 type veth peer name c0 netns client
ip address add 192.0.2.1/24 dev g0
ip link set g0 up
ip -n client address add 192.0.2.2/24 dev c0
ip -n client link set c0 up

cat >/run/nginx.conf <<'END'
pid /run/nginx.pid;
events {}
http {
    access_log /run/access.log;
    server { listen 80; return 404; }
}
END
nginx -e stderr -c /run/nginx.conf

echo '$ weir run -i g0 --port 80 --limit 1 --window 60s &'
weir run -i g0 --port 80 --limit 1 --window 60s &
until weir status >/dev/null 2>&1; do
    kill -0 $!
    sleep 0.1
done

show ip netns exec client curl -sS -m 5 -D /run/heads -o /dev/null -o /dev/null http://192.0.2.1/ http://192.0.2.1/
cat /run/heads
echo "nginx saw only the first request:"
cat /run/access.log
show weir stats
echo
kill $!
wait $!
grep -q '^HTTP/1.1 503' /run/heads
