# What the steps do to one member. It lives in ~/etcd, and runs as the login.
set -euo pipefail
dir=$HOME/etcd
mkdir -p "$dir"

# enrol PEERS STATE notes how the member finds the cluster at its first start.
enrol() {
  echo "--initial-cluster=$1 --initial-cluster-state=$2" >"$dir/cluster"
}

# join announces this member to the others. It is safe to repeat.
join() {
  local url=http://$ADDRESS:2380 members
  members=$(etcdctl --endpoints="$ENDPOINTS" member list)
  if [[ $members != *" $url,"* ]]; then
    etcdctl --endpoints="$ENDPOINTS" member add "$MUSTER_HOST" --peer-urls="$url"
    members+=$'\n'"new, unstarted, , $url"
  fi
  enrol "$(awk -F', ' -v me="$MUSTER_HOST" '{ print ($3 == "" ? me : $3) "=" $4 }' <<<"$members" | paste -sd,)" existing
}

# expel ADDRESS takes a member out of the cluster, if it is still in.
expel() {
  local id
  id=$(etcdctl --endpoints="$ADDRESS:2379" member list | awk -F', ' -v url="http://$1:2380" '$4 == url { print $1 }')
  [ -z "$id" ] || etcdctl --endpoints="$ADDRESS:2379" member remove "$id"
}

# restart stands in for systemctl, and like it returns before etcd is healthy.
# A running etcd holds the lock.
restart() {
  if ! flock --nonblock "$dir/lock" true; then
    kill "$(cat "$dir/pid")"
    flock "$dir/lock" true
  fi
  setsid flock --no-fork "$dir/lock" etcd --name="$MUSTER_HOST" --data-dir="$dir/data" $(cat "$dir/cluster") \
    --listen-client-urls="http://$ADDRESS:2379" --advertise-client-urls="http://$ADDRESS:2379" \
    --listen-peer-urls="http://$ADDRESS:2380" --initial-advertise-peer-urls="http://$ADDRESS:2380" \
    --snapshot-count="$SNAPSHOT_COUNT" </dev/null >>"$dir/log" 2>&1 &
  echo $! >"$dir/pid"
}
