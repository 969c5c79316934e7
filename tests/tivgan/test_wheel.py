import os
import shutil
import subprocess
import sys
import sysconfig

from tests.processes import ROOT, TINY


def test_the_wheel_holds_only_tivgan_and_works_outside_the_checkout_with_no_compiler(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    left_out = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "data", "runs")
    shutil.copytree(ROOT, source, symlinks=True, ignore=left_out)
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", site, source], check=True
    )
    assert {path.name.partition("-")[0] for path in site.iterdir()} == {"bin", "tivgan"}
    for folder in ("evaluation", "models", "shards", "trainer"):
        expected = {path.relative_to(source) for path in (source / folder).rglob("*.*")}
        assert expected <= {path.relative_to(site / "tivgan") for path in (site / "tivgan").rglob("*.*")}

    # Without `site`, the editable install's import hook is off, and only the dependencies are borrowed.
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(site), sysconfig.get_path("purelib")])}
    environment |= {"PATH": str(tmp_path), "CC": "none", "CXX": "none"}  # The defaults need no compiler.
    for arguments in (
        ["train", *TINY, "--iterations", "1", "1"],
        ["sample", "runs/demo", "a red circle moves up", "--out", "a.mp4"],
    ):
        subprocess.run([sys.executable, "-S", "-m", "tivgan", *arguments], cwd=tmp_path, env=environment, check=True)
    assert (tmp_path / "a.mp4").stat().st_size > 0
