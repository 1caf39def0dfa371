from recipe_runs import QUICK, finished_demo, run_sh


def test_the_demo_through_slurm_gives_the_local_model_and_scores(slurm, tmp_path, tmp_path_factory):
    run_sh(*QUICK, "--work-dir", "on a queue", "--cmd", "aaitk run --backend slurm --mem 2G", cwd=tmp_path)
    queued, local = tmp_path / "on a queue/exp/tiny", finished_demo(tmp_path_factory).work_dir / "exp/tiny"
    for name in ("model.safetensors", "scores.json", "utterance_scores.csv"):
        assert (queued / name).read_bytes() == (local / name).read_bytes()
    for task in ("front_end.1", "dump.1", "dump.2", "train.1", "predict.1", "score.1"):
        assert "as Slurm job" in (queued / "log" / f"{task}.log").read_text()
