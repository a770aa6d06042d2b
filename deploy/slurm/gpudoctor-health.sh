#!/bin/sh
# Drains a node that fails `gpudoctor check`, and resumes it once it passes. In slurm.conf:
#
#   HealthCheckProgram=/etc/slurm/gpudoctor-health.sh
#   HealthCheckInterval=300
#
# Run under Slurm 22.05 on a simulated machine.
set -u

gpudoctor=${GPUDOCTOR:-/opt/gpudoctor/venv/bin/gpudoctor}
node=${SLURMD_NODENAME:-$(hostname -s)}
settings=/etc/slurm/gpudoctor.toml
[ -f "$settings" ] && export GPUDOCTOR_CONFIG="$settings"

# Slurm kills a health check after 60 seconds.
labels=$("$gpudoctor" check --timeout 30 --format nfd)
status=$?
reason=$(scontrol show node "$node" | sed -n 's/^ *Reason=//p')

# A node that someone else drained is theirs to resume.
case $reason in
    "" | gpudoctor:*) ;;
    *) exit 0 ;;
esac

# Any other status is a fault in the settings or in gpudoctor, which must not drain a whole cluster.
if [ "$status" -eq 1 ]; then
    cause=$(echo "$labels" | sed -n 's/.*gpudoctor\.finding\.\(.*\)=.*/\1/p' | head -n 1)
    scontrol update NodeName="$node" State=DRAIN Reason="gpudoctor: $cause"
elif [ "$status" -eq 0 ] && [ -n "$reason" ]; then
    scontrol update NodeName="$node" State=RESUME
fi
exit "$status"
