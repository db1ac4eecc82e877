# The first process of a pod. It only keeps the pod there, and ends it once it has had
# no job for too long: $1 seconds before the first, and $2 after any. A job's folder is
# described in provision/internal/shell/start.sh.
trap 'exit 143' TERM
left=$1 keep=$2 seen=
while [ "$left" -gt 0 ]; do
	# Waiting also reaps the processes that jobs have left behind.
	sleep 1 &
	wait $!
	left=$((left - 1))
	for job in "$HOME"/.jobs/job-*; do
		[ -d "$job" ] || continue
		set -- "$job"/exit.*
		# A job may have begun and ended since the last look.
		case $seen in *"$job "*) ;; *) seen="$seen$job " left=$keep ;; esac
		[ -e "$1" ] || left=$keep
	done
done
