#!/usr/bin/env bash
# Submit from the folder that holds driver.py, with dface's environment active:
#     sbatch job.sbatch --jobs 8 run IMAGES OUT --align crop
#
# This job is only the client and the Dask scheduler. It submits the workers as further jobs.
#SBATCH --job-name=dface
#SBATCH --cpus-per-task=2
#SBATCH --mem=8G
#SBATCH --time=12:00:00
#SBATCH --output=%x-%j.log
#
# Start again after pre-emption, and on the driver's own request two minutes before the time limit.
#SBATCH --requeue
#SBATCH --signal=B:USR1@120
#SBATCH --open-mode=append
#
# A second submission under the same name waits for the first.
#SBATCH --dependency=singleton

exec python driver.py "$@"
