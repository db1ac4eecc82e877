package lab

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// ContainerLogSize is the size past which the kubelet rotates a container's log.
// It looks every three seconds.
const ContainerLogSize = 128 << 10

const (
	nodeName    = "node"
	nodeAddress = "10.99.0.1"
	// apiService is the address that Kubernetes gives pods for the API server.
	apiService = "10.96.0.1"
	cniPlugins = "/usr/lib/cni"
)

// nodeScript is the first process of the node's namespaces, whose end takes
// every pod and mount with it. It is given the kubelet's path.
const nodeScript = `PATH=$PATH:/usr/sbin
for folder in /run /var/log /var/lib; do mount --no-mtab -t tmpfs tmpfs $folder; done
mount --bind "$HOME" "$HOME"
mount --make-rshared "$HOME"
cd "$HOME"
umount -R /sys/fs/cgroup
mount -t cgroup2 cgroup2 /sys/fs/cgroup

# The machine's files and kernel settings are read-only here. Those under net
# belong to a network namespace. The kubelet insists on three others, and is
# shown files that have its values.
mount -o remount,bind,ro /
mount --bind /proc/sys/net /proc/sys/net
mount --rbind /proc/sys /proc/sys
mount -o remount,bind,ro /proc/sys
for setting in vm/overcommit_memory=1 kernel/panic=10 kernel/panic_on_oops=1; do
  file=/run/$(basename "${setting%=*}")
  echo "${setting#*=}" >"$file"
  mount --bind "$file" "/proc/sys/${setting%=*}"
done

# A bridge with no address of its own changes it as pods come and go.
ip -batch - <<END
link set lo up
link add pods address 02:00:00:00:00:01 type bridge
address add ` + nodeAddress + `/16 dev pods
address add ` + apiService + `/32 dev pods
link set pods up
route add default dev pods
END
echo 1 >/proc/sys/net/ipv4/conf/all/route_localnet

containerd --config containerd.toml &
until [ -e kubeconfig ]; do sleep 0.1; done
"$1" --config kubelet.yaml --kubeconfig kubeconfig --root-dir "$HOME/kubelet" --cert-dir "$HOME/kubelet-certs" \
  --hostname-override ` + nodeName + ` --node-ip ` + nodeAddress + ` &
wait $!
`

// loopbackScript is the plugin that sets up a pod's loopback. It leaves the pod
// only 127.0.0.1, so that the rest of 127/8, where the lab's hosts are, leads to the node.
const loopbackScript = `#!/bin/sh -e
` + cniPlugins + `/loopback
[ "$CNI_COMMAND" = ADD ] || exit 0
exec nsenter --net="$CNI_NETNS" sh -ec '
ip address del 127.0.0.1/8 dev lo
ip address add 127.0.0.1/32 dev lo
echo 1 >/proc/sys/net/ipv4/conf/all/route_localnet'
`

const podNetwork = `{"cniVersion": "0.4.0", "name": "pods", "plugins": [{"type": "bridge", "bridge": "pods",
  "ipam": {"type": "host-local", "subnet": "10.99.0.0/16", "routes": [{"dst": "0.0.0.0/0", "gw": "` + nodeAddress + `"}]}}]}
`

// containerdConfig takes the cluster's folder. Images are kept under /var/lib, in memory.
const containerdConfig = `version = 2
disabled_plugins = ["io.containerd.internal.v1.opt", "io.containerd.snapshotter.v1.aufs"]
grpc.address = "%[1]s/containerd.sock"

[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "` + ShellImage + `"
disable_cgroup = true
disable_apparmor = true
disable_hugetlb_controller = true
restrict_oom_score_adj = true
cni.bin_dir = "%[1]s/cni/bin"
cni.conf_dir = "%[1]s/cni"
`

// kubeletConfig takes the cluster's folder and the size of a log. The kubelet
// evicts no pod and removes no image, however full this machine is.
const kubeletConfig = `apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix://%[1]s/containerd.sock
volumePluginDir: %[1]s/volume-plugins
containerLogMaxSize: "%[2]d"
containerLogMonitorInterval: 3s
featureGates: {KubeletInUserNamespace: true}
failSwapOn: false
cgroupsPerQOS: false
cgroupDriver: cgroupfs
enforceNodeAllocatable: []
oomScoreAdj: 0
localStorageCapacityIsolation: false
makeIPTablesUtilChains: false
resolvConf: ""
clusterDNS: [` + nodeAddress + `]
evictionHard: {memory.available: "0%%"}
imageGCHighThresholdPercent: 100
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
`

// ownCgroup is the folder of this process's control group.
func ownCgroup() (string, error) {
	mounts, _ := exec.Command("findmnt", "--noheadings", "--list", "--types=cgroup2", "--output=TARGET").Output()
	mount, _, _ := strings.Cut(string(mounts), "\n")
	memberships, _ := os.ReadFile("/proc/self/cgroup")
	_, group, isMember := strings.Cut(string(memberships), "0::/")
	if mount == "" || !isMember || os.Geteuid() != 0 {
		return "", errNoCluster
	}
	return filepath.Join(mount, strings.TrimSpace(group)), nil
}

// startNode makes the namespaces and starts containerd. Daemons that start
// later are in the node's network.
func (c *Cluster) startNode() error {
	node := c.daemons.machine
	kubelet, err := FindProgram("kubelet")
	if err != nil {
		return err
	}
	if err := writeFiles(node.Home, 0o700, map[string]string{
		"node.sh": nodeScript, "cni/bin/loopback": loopbackScript, "cni/pods.conflist": podNetwork,
		"containerd.toml": fmt.Sprintf(containerdConfig, node.Home),
		"kubelet.yaml":    fmt.Sprintf(kubeletConfig, node.Home, ContainerLogSize),
	}); err != nil {
		return err
	}
	for _, plugin := range []string{"bridge", "host-local"} {
		if err := os.Symlink(filepath.Join(cniPlugins, plugin), node.Path("cni/bin/"+plugin)); err != nil {
			return err
		}
	}
	const enter = `mkdir "$1"
echo $$ >"$1/cgroup.procs"
exec unshare --mount --net --pid --cgroup --uts --ipc --fork --kill-child --mount-proc sh -e node.sh "$2"`
	if err := c.daemons.start("sh", "-ec", enter, "sh", node.lab.cgroup, kubelet); err != nil {
		return err
	}
	err = c.daemons.await("containerd to listen", func() bool {
		_, err := os.Stat(node.Path("containerd.sock"))
		return err == nil
	})
	node.namespace = c.daemons.running["sh"].Process
	return err
}
