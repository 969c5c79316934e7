# Runs once a node, under srun: starts the launcher, and sees to it that a signal reaches its workers.

trap 'warned=1' USR1 TERM

# SIGUSR1 would kill the launcher, so it starts with the signal ignored, and so do its workers until they listen.
(
    trap '' USR1
    exec accelerate launch --quiet --config_file "${ACCELERATE_CONFIG:-$TIVGAN_HOME/accelerate_config.yaml}" \
        --num_machines "$SLURM_JOB_NUM_NODES" --machine_rank "$SLURM_NODEID" \
        --num_processes "$((SLURM_JOB_NUM_NODES * RANKS_PER_NODE))" \
        --main_process_ip "$TIVGAN_ADDRESS" --main_process_port "$TIVGAN_PORT" \
        "$TIVGAN_HOME/launch/train.py" "$@"
) &
launcher=$!

# A warning that came before the workers listened would be lost, so it is repeated until they are gone.
while kill -0 "$launcher" 2>/dev/null; do
    [[ $warned ]] && pkill -USR1 -P "$launcher"
    sleep 0.5 &
    wait $!
done 2>/dev/null
wait "$launcher"
