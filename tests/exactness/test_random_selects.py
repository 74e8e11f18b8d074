from support.random_selects import run_trial


def test_generated_selects_equal_their_tables_after_every_wave(sandbox):
    wrong, builds = run_trial(sandbox, seed=1, count=40, waves=3)
    assert wrong == {}
    assert builds["PATCHED"] > builds["RECOMPUTED"] > 0
