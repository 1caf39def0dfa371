#!/usr/bin/env bash
# A throw-away Slurm cluster of one node, for tests. It listens on loopback only and keeps all its files in FOLDER.
# Needs root, and Debian's slurm-wlm and munge.
#
#   tools/slurm_cluster.sh start FOLDER [CONTROLLER_PORT NODE_PORT]
#   export SLURM_CONF=FOLDER/slurm.conf
#   tools/slurm_cluster.sh stop FOLDER
set -euo pipefail

fail() {
    echo "slurm_cluster.sh: $1" >&2
    exit 1
}

# Repeats a command until it succeeds, for up to 20 seconds.
await() {
    local deadline=$((SECONDS + 20))
    until "$@"; do
        ((SECONDS < deadline)) || return 1
        sleep 0.1
    done
}

node_is_idle() { [[ $(sinfo --noheader --format=%T 2>/dev/null) == idle ]]; }
queue_is_empty() { [[ -z $(squeue --noheader 2>/dev/null) ]]; }
# A zombie has no command line, and a reused process id has another.
has_ended() { ! grep -qsa "$1" "/proc/$2/cmdline"; }

configure() {
    cat >"$SLURM_CONF" <<END
ClusterName=test
SlurmUser=root
AuthInfo="socket=$folder/munge.socket"
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny

SlurmctldHost=$node(127.0.0.1)
SlurmctldPort=$1
SlurmctldPidFile="$folder/slurmctld.pid"
SlurmctldLogFile="$folder/slurmctld.log"
StateSaveLocation="$folder/controller"

SlurmdPort=$2
SlurmdPidFile="$folder/slurmd.pid"
SlurmdLogFile="$folder/slurmd.log"
SlurmdSpoolDir="$folder/node"

# Nothing that needs cgroups, MPI or mail, so that it runs in a container.
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true

# Jobs start at once, and the node claims the same size on any machine.
SchedulerParameters=sched_interval=1,batch_sched_delay=0,sched_min_interval=0
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
NodeName=$node NodeAddr=127.0.0.1 CPUs=4 RealMemory=16000
PartitionName=main Nodes=$node Default=YES
END
    # slurmd stops if it has to detect the cgroup version and finds none mounted.
    echo "CgroupPlugin=cgroup/v1" >"$folder/cgroup.conf"
}

start() {
    ((EUID == 0)) || fail "Slurm's daemons need root"
    [[ ! -e $folder/slurmctld.pid ]] || fail "$folder already has a cluster; stop it first"
    # The daemons bind to the address of the host's name.
    [[ $(getent ahostsv4 "$node") == 127.* ]] || fail "the name $node must resolve to loopback; see /etc/hosts"
    mkdir -p "$folder/controller" "$folder/node"
    configure "${1:-16817}" "${2:-16818}"
    trap stop EXIT
    mungekey --create --force --keyfile="$folder/munge.key"
    munged --key-file="$folder/munge.key" --seed-file="$folder/munge.seed" --socket="$folder/munge.socket" \
        --pid-file="$folder/munged.pid" --log-file="$folder/munged.log"
    slurmctld -c
    slurmd -c
    await node_is_idle || fail "the node did not come up; see the logs in $folder"
    trap - EXIT
}

stop() {
    local daemon pid
    if [[ -s $folder/slurmctld.pid ]] && scancel --partition=main; then
        await queue_is_empty || echo "slurm_cluster.sh: some jobs have not ended" >&2
    fi
    for daemon in slurmd slurmctld munged; do
        [[ -s $folder/$daemon.pid ]] || continue
        pid=$(<"$folder/$daemon.pid")
        has_ended "$daemon" "$pid" || kill "$pid"
        await has_ended "$daemon" "$pid" || kill -KILL "$pid"
        rm -f "$folder/$daemon.pid"
    done
}

[[ $# -ge 2 && $1 =~ ^(start|stop)$ ]] || fail "usage: start FOLDER [CONTROLLER_PORT NODE_PORT] | stop FOLDER"
folder=$(realpath --canonicalize-missing "$2")
node=$(hostname --short)
export SLURM_CONF=$folder/slurm.conf PATH=$PATH:/usr/sbin
if [[ $1 == start ]]; then start "${@:3}"; else stop; fi
