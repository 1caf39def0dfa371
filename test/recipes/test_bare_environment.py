from recipe_runs import QUICK, InProcess, run_sh

from aaitk.data.directory import DataDir

# As Kaldi's slurm.pl does, with `sbatch --export=PATH`. PYTHONPATH only finds this checkout.
LAUNCHER = '#!/bin/sh\nexec env -i PATH="$PATH" PYTHONPATH="$PYTHONPATH" aaitk run "$@"\n'


def test_jobs_that_get_only_the_path_find_an_encoder_under_hf_home(tmp_path_factory, tmp_path, capsys):
    work_dir, cached = InProcess(tmp_path_factory, capsys).work_dir, tmp_path / "my cache/hub/models--lab--tiny"
    for name in ("train", "valid", "test"):
        data = DataDir.load(work_dir / "data" / name)
        data.subset(data.utterances[:2]).save(data.path, overwrite=True)
    commit = "0" * 40
    for file in ("refs/main", f"snapshots/{commit}/config.json", f"snapshots/{commit}/model.safetensors"):
        (cached / file).parent.mkdir(parents=True, exist_ok=True)
        (cached / file).write_text(commit if file == "refs/main" else "{}")  # stage 2 runs no encoder that is tuned
    launcher = tmp_path / "launcher"
    launcher.write_text(LAUNCHER)
    launcher.chmod(0o755)
    encoder = "--set=encoder.name=lab/tiny", "--set=encoder.layers=[1]", "--set=encoder.lora_rank=2"
    options = *QUICK, *encoder, "--nj=1", "--stage=2", "--stop-stage=2", "--work-dir", work_dir, "--cmd", launcher
    run_sh(*options, env={"HF_HOME": str(tmp_path / "my cache"), "HF_HUB_OFFLINE": "1"})
    assert len(list(work_dir.glob("dump/features-*/feats.scp"))) == 2
