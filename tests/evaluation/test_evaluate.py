import hashlib
import json
import re
import shutil
import signal
import time
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image
from torch.jit._script import script

from tests.evaluation.pages import in_a_browser
from tests.footage import prepare as prepare_videos
from tests.footage import write_video
from tests.processes import TINY, Running, briefly, roughly, tivgan
from tests.runs import assert_identical, checkpoints
from tests.trainer.test_training_data import drawn as some_shapes
from tivgan.evaluation.features.extractor import PixelInput
from tivgan.evaluation.features.matcher import Matcher
from tivgan.evaluation.options import Options
from tivgan.models.pretrained import find_pretrained
from tivgan.shards.reading.dataset import Dataset
from tivgan.shards.writing import demo
from tivgan.shards.writing.prepare import prepare
from tivgan.shards.writing.vectors import StoredVectors

MARKUP = '<img src=x onerror="alert(1)"> & </td><script>document.title="owned"</script> {{ 7 * 7 }}'


def evaluate(model, *more, before=briefly, **options):
    output = tivgan("evaluate", model, "--count", 16, "--json", *more, before=before, **options).ok().output
    return json.JSONDecoder().raw_decode(output, output.index("{"))[0]


class Renamed(demo.DrawnShape):
    def footage(self, settings):
        return demo.demo_plan(32, 16, 1).sources[self.number].footage(settings)


def drawn(folder, captions):
    """A dataset of the demo's first shapes, under these captions."""
    distinct = sorted(set(captions))
    np.savez(folder.with_suffix(".npz"), captions=distinct, vectors=np.eye(len(distinct)))
    plan = demo.demo_plan(32, 16, 1)
    sources = [Renamed(name=f"s{n}", captions=(c,), size=0, number=n, frames=16) for n, c in enumerate(captions)]
    prepare(replace(plan, sources=sources), folder, StoredVectors(folder.with_suffix(".npz")))
    return folder


def test_every_score_has_its_floor_spread_and_protocol(run_copy, shapes):
    facts = evaluate(run_copy)
    assert {"video_kernel_distance", "caption_accuracy", "replayed", "fidelity", "flicker"} <= facts["scores"].keys()
    for part in ("scores", "floors", "spreads"):
        assert facts[part].keys() == facts["scores"].keys()
        assert all(isinstance(value, float) for value in facts[part].values())
    assert list(facts["verdict"]) == ["real-looking", "moving", "obedient", "varied", "new"]
    assert (facts["training"], facts["overlap"]) == (None, [])
    assert not {"fid", "fvd"} & facts["scores"].keys()
    protocol = facts["protocol"]
    assert protocol["reference"] == Dataset(shapes).manifest.model_dump(
        include={"fingerprint", "splits", "clips", "fit", "fps"}
    ) | {"trained_on": True}
    assert [protocol[key] for key in ("count", "frames", "seed", "weights", "iteration")] == [16, 4, 0, "average", 12]
    assert len(protocol["extractor"]["revision"]) == 40
    assert json.loads(next((run_copy / "scores").iterdir()).read_text()) == facts

    assert evaluate(run_copy, before=describe_generated_clips_only) == facts
    on_three = evaluate(run_copy, ranks=3, env={"TIVGAN_CACHE": run_copy / "empty"})
    assert on_three["scores"] == pytest.approx(facts["scores"], rel=0.02, abs=0.02)

    tivgan("export", run_copy, "--out", run_copy / "model").ok()
    answer = facts["verdict"]["real-looking"]["answer"]
    for words in ("video_kernel_distance", f"Real-looking? **{answer}**", protocol["id"], "none of them is held out"):
        assert words in (run_copy / "model/README.md").read_text()
    tivgan("evaluate", run_copy / "model").refused("Name it with --data")
    assert evaluate(run_copy / "model", "--data", shapes) == facts


def test_an_untrained_model_is_not_real_looking(run_copy):
    facts = evaluate(run_copy, before=roughly)
    assert facts["verdict"]["real-looking"]["answer"] == "no"
    assert "Train for longer" in facts["verdict"]["real-looking"]["advice"]
    assert facts["scores"]["video_kernel_distance"] > facts["floors"]["video_kernel_distance"] + 1
    tivgan("export", run_copy, "--out", run_copy / "model").ok()
    assert "Real-looking? **no**" in (run_copy / "model/README.md").read_text()


def describe_generated_clips_only():
    from tivgan.evaluation.reference import Draw

    briefly()
    Draw.read = None


def test_step_0_is_scored_without_motion(run_copy):
    facts = evaluate(checkpoints(run_copy)[0])
    assert facts["protocol"]["frames"] == 1
    assert "video_kernel_distance" in facts["scores"]
    assert "motion" not in facts["scores"]
    assert facts["verdict"]["moving"]["answer"] == "cannot judge"


def test_evaluating_on_two_ranks_while_training_changes_no_bit(train, tmp_path):
    tivgan(*train(tmp_path / "plain"), ranks=2).ok()
    scored = train(tmp_path / "scored", "--evaluate-every", 7, "--evaluate-count", 32)
    output = tivgan(*scored, ranks=2, before=briefly).ok().output
    assert_identical(tmp_path / "scored", tmp_path / "plain")
    assert "Iteration 7: video_kernel_distance" in output
    assert [path.stem[:15] for path in sorted((tmp_path / "scored/scores").iterdir())] == [
        "000000007-step1",
        "000000012-step2",
    ]


def test_a_signal_ends_an_evaluation_and_the_run_is_saved(train, tmp_path):
    running = Running(*train(tmp_path, "--evaluate-every", 2, "--evaluate-count", 8192, "--log-every", 2), ranks=2)
    running.wait_for("2/12").signal(signal.SIGUSR1, rank=1)
    assert "Stopped by a signal, and saved at iteration 3" in running.finish().ok().output
    assert not (tmp_path / "scores").exists()


def score_slowly():
    from tivgan.evaluation.scores import summary

    briefly()
    summary.with_spreads = lambda *parts, usual=summary.with_spreads: (time.sleep(25), usual(*parts))[1]


def test_scoring_may_take_longer_than_the_ranks_timeout(train, tmp_path):
    arguments = train(tmp_path, "--evaluate-every", 99, "--evaluate-count", 16, "--rank-timeout", 20)
    assert "Iteration 12: video_kernel" in tivgan(*arguments, ranks=2, before=score_slowly).ok().output


def test_the_held_out_part_is_the_reference_and_the_training_part_stands_beside_it(train, tmp_path):
    data = some_shapes(tmp_path / "data", range(12), lambda number: "test" if number < 4 else "train")
    tivgan(*train(tmp_path / "run", "--data", data, "--iterations", 1, 1)).ok()
    facts = evaluate(tmp_path / "run", before=roughly)
    parts = [
        (facts["protocol"][part]["clips"], facts["protocol"][part]["splits"]) for part in ("reference", "training")
    ]
    assert parts == [(4, {"test": 4}), (8, {"train": 8})]
    assert facts["floors"]["frame_kernel_distance"] > 0.1, "training clips are not the held-out ones"
    assert facts["training"]["scores"]["frame_kernel_distance"] != facts["scores"]["frame_kernel_distance"]
    alone = evaluate(tmp_path / "run", "--data", some_shapes(tmp_path / "test", range(4)), before=roughly)
    assert (alone["scores"], alone["training"]) == (facts["scores"], facts["training"])
    on_two = evaluate(tmp_path / "run", ranks=2, env={"TIVGAN_CACHE": tmp_path / "empty"}, before=roughly)
    assert on_two["scores"] == pytest.approx(facts["scores"], rel=0.02, abs=0.02)
    output = tivgan("evaluate", tmp_path / "run", "--count", 16, before=roughly).ok().output
    assert re.search(r"real-looking\? +no .*score +held out +spread +floor +training", output, re.DOTALL)
    tivgan("export", tmp_path / "run", "--out", tmp_path / "model").ok()
    assert "16 held-out windows" in (tmp_path / "model/README.md").read_text()


def test_one_held_out_clip_is_too_few_to_score_against(train, tmp_path):
    data = some_shapes(tmp_path / "data", range(6), lambda number: "train" if number else "test")
    tivgan(*train(tmp_path / "run", "--data", data, "--iterations", 1)).ok()
    output = tivgan("evaluate", tmp_path / "run", "--count", 16, before=briefly).ok().output
    assert "scores are against the training clips" in output
    assert "16 training windows" in output


def test_data_from_another_folder_encoder_of_equal_width_is_refused(tmp_path):
    from transformers import BertConfig, BertModel, BertTokenizer

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "run", "walk", "jump", "sit"]
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
    for name, labels in [("one", words[5:7]), ("two", words[7:])]:
        BertModel(BertConfig(vocab_size=len(words), **sizes)).save_pretrained(tmp_path / name)
        BertTokenizer(vocab={word: n for n, word in enumerate(words)}).save_pretrained(tmp_path / name)
        for label in labels:
            write_video(tmp_path / f"raw-{name}/{label}/0.mp4")
        prepare_videos(
            tmp_path / f"raw-{name}", tmp_path / f"data-{name}", "--encoder", tmp_path / name, before=None
        ).ok()
    tivgan("train", "--data", tmp_path / "data-one", "--out", tmp_path / "run", *TINY, "--iterations", 1).ok()
    refused = tivgan("evaluate", tmp_path / "run", "--data", tmp_path / "data-two", "--count", 16, before=briefly)
    refused.refused("another text encoder")


def test_the_report_stands_alone_and_captions_stay_text(tmp_path, require):
    require("chromium")
    data, run = drawn(tmp_path / "data", [MARKUP, "plain"] * 3), tmp_path / "run"
    tivgan("train", "--data", data, "--out", run, *TINY, "--iterations", 2, 2, "--log-every", 1).ok()
    evaluate(checkpoints(run)[0])
    assert "report.html" in tivgan("evaluate", run, "--count", 16, before=briefly).ok().output
    page = in_a_browser(shutil.move(run / "report.html", tmp_path / "alone.html"), tmp_path)
    assert MARKUP in page.text
    assert "script" not in page.tags
    assert all(source.startswith("data:image/") for source in page.sources)
    for heading in (
        "Verdict",
        "Scores over time",
        "Samples",
        "Growth",
        "Losses",
        "Nearest training frames",
        "Protocol",
    ):
        assert heading in page.text
    red, green, _ = np.asarray(Image.open(tmp_path / "page.png").convert("RGB")).reshape(-1, 3).T
    assert ((red > 200) & (green < 80)).sum() > 1000, "the real clips' red shapes are not drawn"


def test_unique_captions_are_judged_by_retrieval(tmp_path):
    colours = [f"a {colour} shape on a black background" for colour in demo.COLOURS]
    captions = [colours[number // 12] + "." * (number % 12) for number in range(48)]
    data = drawn(tmp_path / "data", captions)
    tivgan("train", "--data", data, "--out", tmp_path / "run", *TINY, "--iterations", 1, 1).ok()
    facts = evaluate(tmp_path / "run", before=roughly)
    assert facts["protocol"]["caption_judge"]["kind"] == "retrieval"
    assert facts["floors"]["caption_top_5"] > max(facts["scores"]["caption_top_5"], 0.6)


class Inception(torch.nn.Module):
    def forward(self, images: torch.Tensor, return_features: bool = False):
        assert return_features
        assert images.dtype == torch.uint8
        assert images.shape[1] == 3
        return images.float().mean((2, 3))


class I3d(torch.nn.Module):
    def forward(self, x: torch.Tensor, rescale: bool = False, resize: bool = False, return_features: bool = False):
        assert all([rescale, resize, return_features])
        assert list(x.shape[1:3]) == [3, 16]
        return x.float().mean((3, 4)).flatten(1)


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_fid_and_fvd_come_only_from_named_files_whose_hashes_are_recorded(train, tmp_path):
    """The networks here only have the real files' signatures."""
    tivgan(*train(tmp_path / "run", "--iterations", 0, 0, 0, 0, 1)).ok()
    script(Inception()).save(tmp_path / "inception.pt")
    script(I3d()).save(tmp_path / "i3d.pt")
    facts = evaluate(tmp_path / "run", "--inception", tmp_path / "inception.pt", "--i3d", tmp_path / "i3d.pt")
    assert facts["scores"]["fid"] > facts["floors"]["fid"]
    assert facts["scores"]["fvd"] > facts["floors"]["fvd"]
    assert facts["protocol"]["i3d"]["sha256"] == hashlib.sha256((tmp_path / "i3d.pt").read_bytes()).hexdigest()
    tivgan("evaluate", tmp_path / "run", "--i3d", tmp_path / "inception.pt", before=briefly).refused(
        "not the TorchScript network"
    )
    tivgan("evaluate", tmp_path / "run", "--i3d", tmp_path / "run/config.json").refused("not the TorchScript network")


def test_bad_requests_are_refused(finished_run, tmp_path):
    tivgan("evaluate", tmp_path / "nothing").refused("does not exist")
    tivgan("evaluate", finished_run, "--matcher", tmp_path).refused("caption matcher")
    tivgan("evaluate", finished_run, "--matcher", "facebook/dinov2-small", "--count", 16, before=briefly).refused(
        "caption matcher"
    )
    tivgan("evaluate", finished_run, "--count", 3).refused("--count")
    tivgan("evaluate", finished_run, "--report", finished_run / "config.json").refused(".html")
    tivgan("evaluate", finished_run, "--extractor", tmp_path).refused("feature extractor")
    tivgan("evaluate", finished_run, "--i3d", tmp_path / "absent.pt").refused("absent.pt")
    tivgan("evaluate", finished_run, "--data", drawn(tmp_path / "other", ["a", "b"])).refused("another text encoder")


def test_with_all_its_frames_the_matcher_is_x_clip_as_published():
    source, cpu = find_pretrained(Options.matcher, "matcher"), torch.device("cpu")
    videos = torch.randint(256, (1, 16, 32, 32, 3), generator=torch.Generator().manual_seed(0)).byte()
    with torch.no_grad():
        pixels = PixelInput(source, cpu)(videos[0, ::2], (224, 224))
        published = torch.nn.functional.normalize(source.model().get_video_features(pixels[None]).pooler_output)
    torch.testing.assert_close(Matcher(source, cpu, torch.float32, 8).videos(videos), published)
