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

copy_log() { cat <&3; }

# finish BYTES
finish() {
	waiter=
	copy_log || exit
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
	find . ! -name . -prune \( -name 'job-*' -o -name '.new.*' \) -mtime "+$days" -exec rm -rf {} + 2>/dev/null
	return 0
}
