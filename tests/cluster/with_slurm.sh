#!/usr/bin/env bash
# Runs a command beside a Slurm of its own: one node with 16 CPUs and 4 make-believe GPUs, in a
# network namespace that has only loopback. Needs root, and Debian's slurmctld, slurmd and slurm-client.
#
# usage: with_slurm.sh COMMAND...
set -euo pipefail

if [[ ${1:-} != --inside ]]; then
  exec unshare --net --pid --fork --mount-proc --kill-child "${BASH_SOURCE[0]}" --inside "$@"
fi
shift
ip link set lo up
# Slurm resolves nothing on a machine whose only address is 127.0.0.1.
ip address add 127.0.0.2/8 dev lo
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
chmod 755 "$work"
mkdir "$work/state" "$work/spool"
# Slurm wants a device file for each GPU. These are copies of /dev/null.
for gpu in 0 1 2 3; do mknod "$work/nvidia$gpu" c 1 3; done
echo "Name=gpu File=$work/nvidia[0-3]" >"$work/gres.conf"

export SLURM_CONF=$work/slurm.conf
cat >"$SLURM_CONF" <<CONF
ClusterName=test
SlurmctldHost=$(hostname -s)(127.0.0.1)
SlurmUser=root
AuthInfo=socket=$work/munge.socket
StateSaveLocation=$work/state
SlurmdSpoolDir=$work/spool
SlurmctldPidFile=$work/slurmctld.pid
SlurmdPidFile=$work/slurmd.pid
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0
GresTypes=gpu
NodeName=$(hostname -s) NodeAddr=127.0.0.1 CPUs=16 Gres=gpu:4
PartitionName=all Nodes=ALL Default=YES
CONF

# The daemons end with this shell, which is the first process of its namespace.
mungekey --keyfile="$work/munge.key"
munged --force --key-file="$work/munge.key" --socket="$work/munge.socket" \
  --pid-file="$work/munge.pid" --log-file="$work/munge.log" --seed-file="$work/munge.seed"
slurmctld -D >"$work/slurmctld.log" 2>&1 &
slurmd -D >"$work/slurmd.log" 2>&1 &
for _ in {1..20}; do
  if [[ $(timeout 2 sinfo --noheader --format=%t 2>/dev/null) == idle ]]; then
    "$@"
    exit
  fi
  sleep 1
done
tail "$work"/slurm*.log >&2
echo "with_slurm.sh: the node did not come up" >&2
exit 1
