from recipe_runs import QUICK, InProcess, run_sh


def test_training_through_slurm_gives_the_local_model(slurm, tmp_path_factory, capsys):
    queued, local = (InProcess(tmp_path_factory, capsys) for _ in range(2))
    cmd = "aaitk run --backend slurm --mem 2G"
    run_sh(*QUICK, "--work-dir", queued.work_dir, "--stage", 5, "--stop-stage", 5, "--cmd", cmd)
    local.stage(5)
    assert len({(each.exp / "tiny" / "model.safetensors").read_bytes() for each in (queued, local)}) == 1
    for task in ("front_end.1", "dump.1", "dump.2", "train.1"):
        assert "as Slurm job" in (queued.exp / "tiny" / "log" / f"{task}.log").read_text()
