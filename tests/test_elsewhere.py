"""Slow, whole-product checks: installed packages, and real data sets."""

import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pandas as pd
import pytest
from command import mmverify

pytestmark = pytest.mark.slow
ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_an_installed_package_runs_outside_the_checkout(way, smoke, tmp_path):
    """The new environment borrows this one's dependencies, and reads through a finished run, to save time."""
    venv.create(tmp_path / "env")
    paths = sysconfig.get_paths("venv", {"base": tmp_path / "env", "platbase": tmp_path / "env"})
    python, source = Path(paths["scripts"], "python"), f"git+{ROOT.as_uri()}"
    if way == "wheel":
        subprocess.run([sys.executable, "-m", "build", "--outdir", tmp_path, ROOT], check=True, capture_output=True)
        [source] = tmp_path.glob("*.whl")
    subprocess.run([sys.executable, "-m", "pip", "--python", python, "install", "-q", "--no-deps", source], check=True)
    Path(paths["purelib"], "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    home = subprocess.check_output(
        [python, "-c", "import mmverify_utils as m; print(m.__file__)"], cwd=tmp_path, text=True
    )
    assert home.startswith(str(tmp_path))
    command = Path(paths["scripts"], "mmverify")
    subprocess.run([command, "run", "--profile", "smoke", "--reuse", smoke, "--no-live"], check=True, cwd=tmp_path)
    assert (tmp_path / "runs" / "smoke" / "results.csv").read_bytes() == (smoke / "results.csv").read_bytes()
    subprocess.run([command, "init", "mine"], check=True, cwd=tmp_path)
    assert len(list((tmp_path / "mine" / "notebooks").iterdir())) == 9


def test_nine_notebooks_on_tabmwp_and_judging_on_mathcheck(public_data, tmp_path):
    profile = (ROOT / "data" / "tabmwp.toml").read_text("utf-8").replace("downloads", public_data.as_posix())
    (tmp_path / "tabmwp.toml").write_text(profile, "utf-8")
    mmverify("run", "--profile", "tabmwp.toml", "--no-live", cwd=tmp_path)
    assert set(pd.read_csv(tmp_path / "runs" / "tabmwp" / "results.csv")["test_set"]) == {"tabmwp"}
    assert pd.read_csv(tmp_path / "runs" / "tabmwp" / "mathcheck.csv").set_index("judge")["solutions"]["stage2"] == 8
