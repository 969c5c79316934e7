import csv
import json
import shutil
from xml.etree import ElementTree

from tests.evaluation.pages import Page, in_a_browser
from tests.evaluation.test_evaluate import MARKUP, drawn, evaluate
from tests.processes import TINY, briefly, tivgan
from tests.runs import checkpoints
from tests.trainer.test_training_data import drawn as some_shapes

FORMULA = "=1+<b>$\\x$"


def compare(*arguments, before=briefly, **options):
    return tivgan("compare", *arguments, "--count", 16, before=before, **options)


def score_nothing():
    from tivgan.evaluation import comparison

    briefly()
    comparison.score_model = None


def test_runs_stand_in_one_table_and_one_page_and_names_stay_text(tmp_path, require, monkeypatch):
    require("chromium")
    monkeypatch.chdir(tmp_path)
    data = drawn(tmp_path / "data", [MARKUP, "plain"] * 3)
    for seed, name in enumerate(("one", FORMULA)):
        scored = ["--iterations", 1, 1, "--evaluate-every", 1, "--evaluate-count", 16, "--seed", seed]
        tivgan("train", "--data", data, "--out", name, *TINY, *scored, before=briefly).ok()
    shutil.copytree("one", "twin")
    output = compare("one", FORMULA, "twin", before=score_nothing).ok().output
    facts, folder = evaluate(FORMULA), tmp_path / "comparison"
    assert facts["protocol"]["id"] in output

    one, other, twin = csv.DictReader((folder / "scores.csv").open())
    assert other["run"] == f"'{FORMULA}"
    assert float(other["video_kernel_distance"]) == facts["scores"]["video_kernel_distance"]
    assert one["video_kernel_distance"] == twin["video_kernel_distance"] != other["video_kernel_distance"]
    assert [row["frames"] for row in csv.DictReader((folder / "progress.csv").open())] == ["1", "2"] * 3
    for name in ("scores.svg", "progress.svg"):
        assert FORMULA in ElementTree.parse(folder / name).getroot().itertext()

    page = in_a_browser(shutil.copy(folder / "comparison.html", tmp_path / "alone.html"), tmp_path)
    assert MARKUP in page.text
    assert FORMULA in page.text
    assert not {"script", "b"} & page.tags
    assert all(source.startswith("data:image/") for source in page.sources)
    first, second, third, _ = page.sources[-4:]
    assert first == third != second, "the same weights must draw the same clips"


def test_clips_are_cut_to_the_shortest_and_such_scores_are_not_kept(run_copy, tmp_path):
    *_, short, long = checkpoints(run_copy)
    arguments = [short, long, "--out", tmp_path / "out"]
    output = compare(*arguments, "--json", ranks=2).ok().output
    facts = json.loads(output[output.index("{") :])
    assert [(own["protocol"]["iteration"], own["protocol"]["frames"]) for own in facts.values()] == [(8, 2), (12, 2)]
    assert [path.name[:15] for path in (run_copy / "scores").iterdir()] == [short.stem]
    assert f"Cut to that length: {long}" in Page((tmp_path / "out/comparison.html").read_text()).text
    compare(*arguments).ok()  # An earlier comparison is replaced.


def test_what_cannot_be_compared_is_refused(train, run_copy, tmp_path):
    out = ["--out", tmp_path / "out"]
    compare(run_copy, *out).refused("two or more")
    compare(run_copy, run_copy, *out).refused("each once")
    compare(run_copy, tmp_path / "absent", *out).refused("does not exist")
    tivgan(*train(tmp_path / "strided", "--iterations", 1, "--stride", 2)).ok()
    compare(run_copy, tmp_path / "strided", *out).refused("--stride")
    tivgan(*train(tmp_path / "other", "--iterations", 1, "--data", some_shapes(tmp_path / "few", range(6)))).ok()
    compare(run_copy, tmp_path / "other", *out).refused("different clips", "--data")
    assert not (tmp_path / "out").exists()

    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/scores.csv").write_text("mine")
    compare(run_copy, tmp_path / "other", "--out", tmp_path / "mine").refused("not a comparison")
    compare(run_copy, tmp_path / "other", "--out", tmp_path / "page.html").refused("must name a folder")
    third = some_shapes(tmp_path / "third", range(60, 66))
    assert "differ only in the training" in compare(run_copy, tmp_path / "other", *out, "--data", third).ok().output
