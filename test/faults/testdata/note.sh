# Notes that a job has started and that it has passed. The name of a job's
# folder is its ID, which ends in the number of the attempt, then + and a hash.
job=${MUSTER_JOB_DIR##*/}
note() { for subject in $SUBJECTS; do echo "$1 $job $STEP $subject $(date +%s%N)" >>"$NOTES"; done; }

note started
echo "output of $job begins"
sleep 0.04
while [[ -n $MUSTER_HOST && -e $NOTES.stall ]]; do
	echo >"$NOTES.stalled"
	sleep 0.03
done
[[ -z $FAILS_ONCE || $job != *-1+* ]] || exit 1
echo "output of $job ends"
note passed
