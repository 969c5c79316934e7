"""What a run keeps of its scores, and the best checkpoint that follows from them."""

import json

from tests.evaluation.test_evaluate import describe_generated_clips_only, evaluate
from tests.processes import briefly, tivgan
from tests.runs import checkpoints
from tivgan import Pipeline
from tivgan.evaluation.report import charts
from tivgan.formats.scores import as_scored, best_of, histories

DISTANCES = {5: 0.1, 6: 9, 7: 3, 8: 4, 9: 5, 10: 6, 11: 7}  # Step 1 begins with iteration 6.


def scored(iteration, frames, distance, name="a", count=16):
    """Without a `name`, as version 0.1.0 wrote them."""
    scores = {"video_kernel_distance": distance, "frame_kernel_distance": 0.0}
    protocol = {"iteration": iteration, "frames": frames, "count": count, "reference": {"trained_on": True}}
    protocol |= {"id": name} if name else {"weights": "average"}
    return as_scored({"scores": scores, "floors": scores, "spreads": scores, "protocol": protocol})


def test_scores_are_kept_by_weights_and_protocol_and_never_overwritten(run_copy):
    old = run_copy / "scores/000000012-step2.json"
    old.parent.mkdir()
    old.write_text(json.dumps(scored(12, 4, 0.125, name=None).facts))
    (run_copy / "scores/000000008-step1.json").write_text("{")
    assert "000000008-step1.json cannot be read" in tivgan("export", run_copy, "--out", run_copy / "old").ok().output
    assert "0.125" in (run_copy / "old/README.md").read_text()

    first = evaluate(run_copy)
    before = {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in old.parent.iterdir()}
    evaluate(run_copy)
    other = evaluate(run_copy, "--seed", 1)
    assert first["protocol"]["id"] != other["protocol"]["id"]
    assert {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in before} == before
    [new] = set(old.parent.iterdir()) - before.keys()
    assert (len(before), json.loads(new.read_text())) == (3, other)


def generate_fewer():
    from tivgan.evaluation import options

    describe_generated_clips_only()
    options._QUICK_COUNT = 8


def test_the_quick_form_shares_the_real_clips_and_writes_no_report(run_copy):
    whole, quick = evaluate(checkpoints(run_copy)[-1]), evaluate(run_copy, "--quick", before=generate_fewer)
    assert (quick["protocol"]["count"], quick["protocol"]["generated"]) == (16, 8)
    assert quick["floors"]["video_kernel_distance"] == whole["floors"]["video_kernel_distance"]
    assert quick["protocol"]["id"] != whole["protocol"]["id"]
    assert not (run_copy / "report.html").exists()


def test_the_best_is_of_the_longest_clips_under_one_protocol():
    kept = [scored(1, 1, 0.1), scored(2, 2, 3.0), scored(3, 2, 2.0), scored(4, 2, None), scored(2, 2, 0.0, "b", 256)]
    main, other = histories(kept)
    assert [[each.iteration for each in history] for history in (main, other)] == [[1, 2, 3, 4], [2]]
    assert best_of(main).iteration == 3


def test_no_curve_joins_clips_of_two_lengths(monkeypatch):
    monkeypatch.setattr(charts, "_svg", lambda figure: figure)
    history = [scored(1, 1, 5.0), scored(2, 1, 4.0), scored(3, 2, 3.0), scored(4, 2, 2.0)]
    figure = charts.score_chart({"run": history}, ["video_kernel_distance", "fidelity"])
    curves = [list(line.get_xdata()) for line in figure.axes[0].lines if line.get_marker() == "."]
    assert curves == [[1, 2], [3, 4]]


def score_as_listed():
    """Real scores, but for distances that are lowest early in the last step."""
    from tivgan.api import monitor

    def listed(model, *more, usual=monitor.evaluate_model):
        header = model.header
        if header.iteration not in DISTANCES:
            return None
        result = first[0] = first[0] or usual(model, *more)
        result.facts["protocol"].update(iteration=header.iteration, frames=header.frames, weights_sha256=model.sha256())
        result.facts["scores"].update(video_kernel_distance=DISTANCES[header.iteration], frame_kernel_distance=0)
        return result

    briefly()
    first, monitor.evaluate_model = [None], listed


def test_the_best_checkpoint_outlives_newer_ones_and_can_be_named(train, tmp_path):
    run, every = tmp_path / "run", ["--evaluate-every", 1, "--evaluate-count", 16, "--keep-checkpoints", 1]
    tivgan(*train(run, "--iterations", 5, 6, *every, "--stop-after", 8), before=score_as_listed).ok()
    output = tivgan("train", "--out", run, before=score_as_listed).ok().output
    assert (
        "9.000, 3.000, 4.000, 5.000, 6.000. The best is iteration 7. The 3 evaluations since were no better" in output
    )
    assert [int(path.name[:9]) for path in checkpoints(run)] == [5, 7, 11]
    best = checkpoints(run)[1]

    assert json.loads(tivgan("inspect", run, "--json").ok().output)["best"] == str(best)
    assert f"Best: {best}" in tivgan("inspect", run).ok().output
    assert json.loads(tivgan("inspect", run, "--best", "--json").ok().output)["iteration"] == 7
    assert "from iteration 7" in tivgan("export", run, "--best", "--out", tmp_path / "model").ok().output
    assert "| video_kernel_distance | 3.000" in (tmp_path / "model/README.md").read_text()
    caption = Pipeline.from_pretrained(run).captions[0]
    for name, model in {"best": [run, "--best"], "named": [best], "newest": [run]}.items():
        tivgan("sample", model[0], caption, *model[1:], "--out", tmp_path / f"{name}.png").ok()
    assert (tmp_path / "best.png").read_bytes() == (tmp_path / "named.png").read_bytes()
    assert (tmp_path / "best.png").read_bytes() != (tmp_path / "newest.png").read_bytes()


def test_without_scores_no_checkpoint_is_the_best(finished_run, tmp_path):
    assert json.loads(tivgan("inspect", finished_run, "--json").ok().output)["best"] is None
    tivgan("export", finished_run, "--best", "--out", tmp_path / "model").refused("--evaluate-every")
    tivgan("inspect", checkpoints(finished_run)[0], "--best").refused("not a run's folder")
