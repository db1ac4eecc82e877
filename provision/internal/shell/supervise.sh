# The supervisor waits for the first of: the job's exit, its timeout, a cancel.

supervise() {
	timer=
	[ "$timeout" = 0 ] || timer=$(alarm "$timeout" timeout)
	await_event
	[ -z "$timer" ] || kill -9 "$timer"
	if [ "$event" = exit ]; then
		await_output
		rejoin
		true >"exit.$code"
		return
	fi
	stop
	rejoin
	true >"exit.$event"
	# The last resort, which takes the supervisor too.
	[ -n "$have_ps" ] || send 9 "-$pgid"
	kill -9 "-$pgid"
}

# await_event sets event and code, and keeps the output within its limit meanwhile.
await_event() {
	pause=1 ticker=
	while true; do
		[ -z "$half" ] || ticker=$(alarm "$pause" tick)
		read -r event code <&8
		[ "$event" = tick ] || break
		trim
	done
	[ -z "$ticker" ] || kill -9 "$ticker"
}

# alarm SECONDS EVENT prints the process whose death calls the alarm off.
alarm() {
	case $1 in *.*) sleep 0.0 || set -- $((${1%.*} + 1)) "$2" ;; esac
	{
		exec 9>&-
		sleep "$1" >/dev/null 8>&- &
		echo $!
		exec >/dev/null
		wait $! && echo "$2" >&8
	} &
}

# A service that the job left running may hold its output open for ever.
await_output() {
	[ -n "$keep" ] || return 0
	timer=$(alarm 3 abandoned)
	while read -r event status <&8; do
		case $event in drained | abandoned) break ;; esac
	done
	kill -9 "$timer"
	[ "${status:-0}" = 0 ] || code=$code.incomplete
}

stop() {
	self=$(exec sh -c 'echo $PPID')
	have_ps=$(ps -A -o pid= -o ppid= -o pgid= -o stat= | awk 'NR == 1')
	victims= finished=
	list_victims
	send "$signal" $victims
	await_victims "$grace" trim
	[ -z "$have_ps" ] || await_victims 10 'send 9 $victims'
	if [ -n "$user$group" ]; then sudo -n ${user:+-u "$user"} ${group:+-g "$group"} rm -rf "$scratch"; fi
}

# await_victims SECONDS COMMAND repeats the command while any are left.
await_victims() {
	case $1 in *.*) sleep 0.0 || set -- $((${1%.*} + 1)) "$2" ;; esac
	sleep "$1" 9>&- &
	deadline=$!
	while list_victims && kill -0 "$deadline"; do
		eval "$2"
		sleep 0.1 || sleep 1
	done
	kill -9 "$deadline"
}

# list_victims sets victims to the job's live processes: its group, their
# descendants in other groups, and those listed before that have since lost
# their parents. Without ps there is only the group, until the job has exited.
list_victims() {
	if [ -z "$have_ps" ]; then
		victims=-$pgid
		echo probe >&8
		while read -r heard _ <&8 && [ "$heard" != probe ]; do
			if [ "$heard" = drained ]; then finished=yes; fi
		done
		[ -z "$finished" ]
		return
	fi
	victims=$(ps -A -o pid= -o ppid= -o pgid= -o stat= | awk -v pgid="$pgid" -v self="$self" -v known="$victims" '
		$4 !~ /^Z/ { order[++count] = $1; parent[$1] = $2; if ($3 == pgid) root[$1] = 1 }
		END {
			for (i = split(known, earlier); i > 0; i--) root[earlier[i]] = 1
			if (pgid == "" && known == "") root[parent[self]] = 1
			for (i = 1; i <= count; i++) {
				for (p = order[i]; p > 1 && p != self && !(p in root && !ours(p)); p = parent[p]) continue
				if (p > 1 && p != self) printf "%s ", order[i]
			}
		}
		function ours(p) { while (p > 1 && p != self) p = parent[p]; return p == self }')
	[ -n "$victims" ]
}

is_running() { ps -A -o pid= | awk -v pid="$1" '$1 == pid { found = 1 } END { exit !found }'; }

# send SIGNAL PROCESS... uses sudo for those of other users, which the job may
# also have started by itself.
send() {
	number=$1
	shift
	foreign=
	for victim; do
		case $victim in
		-*)
			if [ -n "$user$group" ] && [ "$(id -u)" != 0 ]; then foreign=$victim; fi
			[ "$number" = 9 ] || kill "-$number" "$victim"
			;;
		*) kill "-$number" "$victim" || ! is_running "$victim" || foreign="$foreign $victim" ;;
		esac
	done
	[ -z "$foreign" ] || sudo -n sh -c "kill -$number $foreign" || sudo -n -u "$user" sh -c "kill -$number $foreign"
}
