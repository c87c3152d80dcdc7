from benchmarks.faults import MUST_BE_ZERO, run_trial


def test_kills_a_freeze_and_a_cut_lose_nothing():
    result = run_trial(
        [
            "kill before state",
            "cut after state",
            "freeze before state",
            "leave",
            "kill before commit",
        ]
    )
    assert {name: result[name] for name in MUST_BE_ZERO} == dict.fromkeys(MUST_BE_ZERO, 0)
    assert result["repeated_messages"] > 0  # the faults did fall inside batches
    assert result["state_logs_cut_short"] == 0
