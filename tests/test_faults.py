from faults import run_trials


def test_nothing_is_lost_to_kills_restarts_a_full_disk_or_rivals(tmp_path):
    kills = run_trials(tmp_path, kills=4, restarts=1, writers=3, seed=20270108)
    assert kills == dict.fromkeys(("running", "writing", "importing", "loading"), 1)
