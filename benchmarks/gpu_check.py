"""The speed half of `make gpu-check`, as one table."""

from importlib.util import find_spec

from benchmarks import gru, sample, train
from benchmarks.busy import busy_share
from benchmarks.race import as_table

if __name__ == "__main__":
    rows = {
        "train": train.run(compile_at=(), rounds=3),
        "gru": gru.run(batches=(32, 256), rounds=3),
        "sample": sample.run(presets=("base",)),
    }
    if find_spec("av"):
        from benchmarks import loader

        rows["loader"] = loader.run(rounds=3)
    print(as_table(row | {"case": f"{name}: {row['case']}"} for name, own in rows.items() for row in own))
    print("`tuned` is eager here; `python -m benchmarks train` also tries torch.compile.")
    if "loader" not in rows:
        print("`loader` was left out: its baseline needs PyAV.")
    for step in (0, 4):
        eager, replayed = (busy_share(step, cuda_graphs) for cuda_graphs in (False, True))
        print(f"With 4 clips at step {step}, the GPU is busy {eager:.0%} of the time, and {replayed:.0%} with a graph.")
