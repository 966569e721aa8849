"""The GPU script must report whatever goes wrong, since its one chance on a GPU may be the only one."""

import json
import sys

from gpu_check import Step, run_steps


def python(code, seconds=60):
    return Step([sys.executable, "-c", code], seconds, {})


def summary_of(steps, folder, required=(), **options):
    passed = run_steps(steps, required, folder, folder / "results", **options)
    return passed, json.loads((folder / "results/summary.json").read_text())


def test_later_steps_run_after_a_failure(tmp_path):
    steps = {
        "fails": python("import sys; sys.exit('the cause')"),
        "hangs": python("import time; time.sleep(600)", seconds=0.1),
        "missing": Step([tmp_path / "no-such-tool"], 1, {}),
        "measures": python(f"open({str(tmp_path / 'measures.json')!r}, 'w').write('{{\"figure\": 7}}')"),
    }
    passed, summary = summary_of(steps, tmp_path)
    assert not passed
    assert [entry["outcome"].split()[0] for entry in summary.values()] == ["failed", "stopped", "not", "passed"]
    assert summary["measures"]["figure"] == 7
    assert "the cause" in (tmp_path / "results/log.txt").read_text()


def test_nothing_follows_a_failed_build(tmp_path):
    passed, summary = summary_of({"build": python("raise SystemExit(1)"), "tests": python("")}, tmp_path, {"build"})
    assert not passed
    assert list(summary) == ["build"]


def test_steps_past_the_deadline_do_not_count_as_passed(tmp_path):
    passed, summary = summary_of({"late": python("")}, tmp_path, total_seconds=0)
    assert not passed
    assert summary["late"]["outcome"] == "not run: no time left"
