# Boots systemd on an overlay of this machine's files, whose changes are kept in
# memory. It must be the first process of new namespaces of every kind but user.
# It starts in a folder that holds `files`, which are laid over the root.
set -eu
[ $$ = 1 ]

mkdir layers
mount -t tmpfs tmpfs layers
cd layers
mkdir changes work root
mount -t overlay overlay -o lowerdir=/,upperdir=changes,workdir=work,index=off root
cd root
rm -rf etc/muster etc/default/muster var/lib/muster
cp -r ../../files/. .
tr -d - </proc/sys/kernel/random/uuid >etc/machine-id

# The kernel's settings can be read and not written.
mount -t proc proc proc
mount --bind -o ro proc/sys proc/sys
mount -t sysfs -o ro sysfs sys
mount -t cgroup2 cgroup2 sys/fs/cgroup
mount -t tmpfs -o mode=755 tmpfs run
mount -t tmpfs tmpfs tmp
mount -t tmpfs -o mode=755 tmpfs dev
for device in null zero full random urandom tty; do
  cp -a "/dev/$device" dev/
done
mkdir dev/pts dev/shm
mount -t devpts -o newinstance,ptmxmode=666 devpts dev/pts
mount -t tmpfs tmpfs dev/shm
ln -s pts/ptmx dev/ptmx

pivot_root . mnt
umount -l /mnt
cd /
# Without this, credentials come up empty.
mount --make-rshared /

# Of this machine's units only the journal is started, and no generator.
for unit in systemd-journald.service systemd-journald.socket; do
  cp "/lib/systemd/system/$unit" /lab/units/
done
for target in sysinit basic sockets network-online multi-user shutdown; do
  printf '[Unit]\nDescription=%s\n' "$target" >"/lab/units/$target.target"
done
export container=lab SYSTEMD_UNIT_PATH=/lab/units SYSTEMD_GENERATOR_PATH=/lab/none SYSTEMD_ENVIRONMENT_GENERATOR_PATH=/lab/none
exec setpriv --bounding-set -sys_boot,-sys_module,-sys_time,-sys_rawio,-syslog,-audit_control,-audit_read \
  /lib/systemd/systemd --system --unit=multi-user.target --log-target=journal
