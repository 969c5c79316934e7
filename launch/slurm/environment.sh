# Finds the checkout and the Python environment. Put your cluster's `module load` lines here.

export TIVGAN_HOME=${TIVGAN_HOME:-$SLURM_SUBMIT_DIR}
if ! command -v tivgan >/dev/null; then
    export PATH=$TIVGAN_HOME/.venv/bin:$PATH
fi
if ! command -v tivgan >/dev/null; then
    echo "error: tivgan is not installed. Run 'make install' in $TIVGAN_HOME, or activate its environment." >&2
    exit 1
fi
