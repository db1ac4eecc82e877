# Becomes the job, as the job's user. The arguments are check|run, the working
# directory (or none) and the script's path. Go sets muster_programs and defines
# muster_environment. Under sudo it sets muster_script too, since that user
# cannot read the job's folder.

[ -z "$2" ] || cd "$2" 2>/dev/null || {
	printf 'cwd %s is missing or cannot be entered\n' "$2" >&2
	exit 127
}
for muster_name in $muster_programs; do
	muster_program=$(command -v "$muster_name") && break
done
if [ -z "$muster_program" ]; then
	echo "${muster_programs%% *} is not installed, or not on the PATH" >&2
	exit 127
fi
[ "$1" = run ] || exit 0

muster_exec() {
	muster_environment
	# The job's own PATH may choose another, such as that of a virtualenv.
	if command -v "$muster_name" >/dev/null; then muster_program=$muster_name; fi
	case $muster_name in python*) set -- -u "$1" ;; esac
	exec "$muster_program" "$@" </dev/null
}
[ -n "${muster_script+set}" ] || muster_exec "$3"

mkdir -m 700 "${3%/*}" && printf %s "$muster_script" >"$3" || exit 127
trap : HUP INT QUIT TERM "$muster_signal"
exec 3>&2 2>/dev/null
(
	exec 2>&3 3>&-
	muster_exec "$3"
)
muster_code=$?
rm -rf "${3%/*}"
exit "$muster_code"
