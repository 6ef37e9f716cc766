#!/bin/sh
#SBATCH --job-name=tpagent-nightly
#SBATCH --gpus=1
#SBATCH --time=4:00:00
# Leave time for three runs of a workload: an inconclusive one is run again.
# Submit it from the project's checkout: by hand, or every night with this crontab line.
#   0 2 * * * cd project && git pull -q && sbatch nightly.sbatch
exec tpagent-nightly workloads.conf "$HOME/tpagent-nightly"
