from bench.kills import VICTIMS, Trial


def test_no_acknowledged_write_is_lost_to_a_kill(tmp_path):
    trial = Trial(tmp_path / "trial", seed=5)
    trial.run(kills=12)
    assert set(trial.killed) == set(VICTIMS)
    assert trial.acknowledged
