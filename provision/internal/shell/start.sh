# Starts a job. Go sets home, jobs, id, script, dir, user, group, scratch, keep,
# timeout, signal, grace, launcher (launch.sh), launcher_script, and for limit.sh
# half, result_size and omission.
#
# A job's folder holds:
#   script   what the interpreter runs
#   log      both output streams
#   stdout   standard output alone, if it is kept
#   half     how much of log can be read before the end, if there is a limit
#   control  a FIFO on which the supervisor hears of events (descriptor 8)
#   alive    a FIFO that only the supervisor holds open (descriptor 9), so that
#            a reader sees its end at once, and no process id can go stale
#   exit.*   an empty file whose name is the outcome: it cannot be half-written

# emit keeps its text out of the process list: in mksh, printf is not built in.
emit() {
	if [ -n "${KSH_VERSION-}" ]; then print -r -- "$1"; else printf '%s\n' "$1"; fi
}

# launch check|run
launch() {
	cd "$home" || exit
	if [ -z "$user$group" ]; then
		export MUSTER_JOB_DIR="$jobs/$id"
		set -- "$1" "$dir" "$jobs/$id/script"
		eval "$launcher"
	else
		# The other user may be able to work in a folder that it could not walk to.
		if cd "$dir" 2>/dev/null; then dir=; fi
		emit "$launcher_script$launcher" | sudo -n -H ${user:+-u "$user"} ${group:+-g "$group"} sh -s -- "$1" "$dir" "$scratch/script"
	fi
}

# The signals that a job may send to its own group, and the one we send.
spare() { trap "$1" HUP INT QUIT TERM "$signal"; }

run_job() {
	spare :
	(
		exec 2>>log 8>&-
		umask "$login_umask"
		launch run
	)
	echo "exit $?" >&8
}

run_and_record() {
	if [ -n "$keep" ]; then
		run_job | tee -a stdout >>log 8>&-
	else
		run_job >>log
	fi
	echo "drained $?" >&8
}

start() {
	[ -d "$jobs/$id" ] && return
	if [ -n "$user" ] && [ -z "$group" ] && [ "$user" = "$(id -un)" ]; then user=; fi
	if [ -n "$user$group" ] && ! command -v sudo >/dev/null; then
		fail "sudo is not installed, and the options user and group need it"
	fi
	case $dir in /*) ;; *) dir=$home/$dir ;; esac
	(launch check) || exit "$refused"

	command -v wc >/dev/null || half=
	login_umask=$(umask)
	# From here on, the loss of the connection must not stop us.
	trap : HUP PIPE
	stage && printf %s "$script" >script && echo "$half" >half && mkfifo control alive || cannot_write
	exec 8<>control 9<>alive
	claim || return 0
	# sshd and Go both make this shell the leader of a new process group.
	pgid=$$
	kill -0 "-$pgid" 2>/dev/null || pgid=
	echo started
	# A command started with & ignores SIGINT and SIGQUIT for good, and setsid is
	# not everywhere. So the job stays in the foreground, and its parent goes.
	(
		exec </dev/null >/dev/null 2>&1
		# The supervisor and tee inherit this. Were each to set it for itself, a job that
		# signals its group at once could end them first.
		spare ''
		supervise &
		exec 9>&-
		kill -9 $$
		run_and_record
	)
	exit
}
