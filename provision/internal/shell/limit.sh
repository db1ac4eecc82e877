# Keeps a job's output within its limit. The job appends to its files directly, so
# that nothing stands between them, and the supervisor cuts them back. Meanwhile
# FILE.tail has the end of what was cut.

# trim sets aside whatever has outgrown the limit.
trim() {
	[ -n "$half" ] || return 0
	overgrown=$(find log stdout -size "+$((2 * half))c")
	case $overgrown in *stdout*) [ -n "$(find stdout -size "+$((2 * result_size))c")" ] || overgrown=${overgrown%stdout} ;; esac
	[ -n "$overgrown" ] || return 0
	pause=0.2
	# What tee wrote between the copy and the cut would be missing from the result,
	# so stdout is cut only while tee stands still.
	writers=$(ps -A -o pid= -o pgid= -o comm= | awk -v pgid="$pgid" '$2 == pgid && $3 ~ /(^|\/)tee$/ { print $1 }')
	[ -n "$writers" ] && kill -STOP $writers || overgrown=${overgrown%stdout}
	case $overgrown in *log*) set_aside log "$half" "$half" ;; esac
	case $overgrown in *stdout*) set_aside stdout 0 "$result_size" ;; esac
	[ -z "$writers" ] || kill -CONT $writers
}

# set_aside FILE HEAD TAIL cuts the file back to HEAD bytes, and keeps the last TAIL of the rest.
set_aside() {
	rest=$(($(wc -c <"$1") - $2))
	if [ "$rest" -lt 0 ] || [ "$rest" -gt "$3" ]; then rest=$3; fi
	{
		cat "$1.tail"
		tail -c "$rest" "$1"
	} | tail -c "$3" >"$1.next"
	mv "$1.next" "$1.tail"
	dd if=/dev/null of="$1" bs=1 seek="$2"
}

# rejoin is for when the job has ended. The tail's first line has been cut, perhaps
# in the middle of a secret, so it goes too.
rejoin() {
	trim
	if [ -e stdout.tail ]; then cat stdout >>stdout.tail && mv stdout.tail stdout; fi
	[ -e log.tail ] || return 0
	set_aside log "$half" "$half"
	{
		echo "$omission"
		tail -n +2 log.tail
	} >>log
	rm log.tail
}
