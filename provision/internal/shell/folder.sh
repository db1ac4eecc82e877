# What every script that touches a job's folder shares.

# The exit code that says that nothing was started.
refused=3

fail() {
	printf '%s\n' "$1" >&2
	exit "$refused"
}

# Not every shell says why a write failed.
cannot_write() {
	cd "$home"
	free=$(df -Pk "$jobs" 2>/dev/null | { read -r _; read -r _ _ _ blocks _; echo "$blocks"; })
	rm -rf "$jobs/.new.$$"
	[ "${free:-100}" -ge 100 ] || fail "cannot write to $jobs: the disk is full"
	fail "cannot write to $jobs"
}

# stage makes the job's folder out of sight, and enters it.
stage() {
	umask 077
	if [ -e "$jobs/.new.$$" ]; then rm -rf "$jobs/.new.$$"; fi
	mkdir -p "$jobs/.new.$$/$id" && cd "$jobs/.new.$$/$id" && true >log
}

# claim moves the folder into place. A rename onto a folder that has files
# fails, so of all who try, one wins.
claim() {
	if mv "$jobs/.new.$$/$id" "$jobs/" 2>/dev/null; then
		rmdir "$jobs/.new.$$"
		return 0
	fi
	[ -d "$jobs/$id" ] || cannot_write
	rm -rf "$jobs/.new.$$"
	return 1
}

# await_end returns when no supervisor holds the FIFO. Opening it both ways
# first keeps the second open from waiting for a writer.
await_end() {
	[ -p alive ] || return 0
	exec 8<>alive 7<alive 8>&-
	read -r _ <&7
	return 0
}

# cancel also claims an unknown id, in case its start is still on the way.
cancel() {
	if [ ! -d "$jobs/$id" ]; then
		stage && true >exit.cancel || cannot_write
		claim && return
	fi
	cd "$jobs/$id" || exit
	if [ -p control ]; then echo cancel 1<>control; fi
	await_end
}

# attach OFFSET. muster then sends `copy_log` now and again, and `finish` once it
# has read "ended". The log goes to stdout and all else to stderr.
attach() {
	if ! cd "$jobs/$id" 2>/dev/null; then
		echo 'muster:outcome none' >&2
		exit
	fi
	exec 3<log
	sent=$1 half=
	if [ -e half ]; then read -r half <half; fi
	if [ "$1" -gt 0 ]; then dd bs=1 skip=$(($1 - 1)) count=1 <&3 >/dev/null 2>&1; fi
	(
		exec >/dev/null
		await_end
		echo muster:ended >&2
	) &
	waiter=$!
	trap '[ -z "$waiter" ] || kill "$waiter" 2>/dev/null' EXIT
	# The end of our input is what ends us, and it lets the trap above run.
	trap : HUP
}

# copy_log stops at half of the limit, since what follows may yet be cut.
copy_log() {
	if [ -z "$half" ]; then
		cat <&3
		return
	fi
	size=$(($(wc -c <log) + 0))
	if [ "$size" -lt 0 ] || [ "$size" -gt "$half" ]; then size=$half; fi
	[ "$size" -gt "$sent" ] || return 0
	dd bs=$((size - sent)) count=1 <&3 2>/dev/null
	sent=$size
}

# finish BYTES
finish() {
	waiter=
	cat <&3 || exit
	for outcome in exit.*; do
		[ -e "$outcome" ] || outcome=lost
		echo "muster:outcome ${outcome#exit.}" >&2
		break
	done
	if [ -s stdout ]; then tail -c "$1" stdout >&2 || exit; fi
	exit 0
}

# discard DAYS FOLDER...
discard() {
	cd "$jobs" 2>/dev/null || return 0
	days=$1
	shift
	if [ $# -gt 0 ]; then rm -rf "$@" || exit; fi
	# Others may be removing folders at the same time.
	for old in $(find . ! -name . -prune \( -name 'job-*' -o -name '.new.*' \) -mtime "+$days" 2>/dev/null); do
		if has_ended "$old"; then rm -rf "$old" 2>/dev/null; fi
	done
	return 0
}

# has_ended FOLDER goes by the supervisor, because a clock that jumps makes a live job look old.
has_ended() {
	[ -p "$1/alive" ] || return 0
	for outcome in "$1"/exit.*; do [ ! -e "$outcome" ] || return 0; done
	(
		exec >/dev/null 2>&1
		cd "$1" && await_end && true >ended
	) &
	sleep 1
	kill $! 2>/dev/null
	# One that has an outcome now was alive a moment ago, and that is yet to be read.
	for outcome in "$1"/exit.*; do [ ! -e "$outcome" ] || return 1; done
	[ -e "$1/ended" ]
}
