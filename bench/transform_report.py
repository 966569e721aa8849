"""Prints the transform's speed-ups as a table, and draws them.

pytest bench/test_transform.py --benchmark-json results.json
python bench/transform_report.py results.json docs/figures/transform.svg
"""

import json
import sys
from collections import defaultdict
from pathlib import Path
from statistics import geometric_mean

import matplotlib.pyplot as plt
import numpy as np


def read_medians(path):
    """Microseconds by case, task and contender."""
    medians = defaultdict(lambda: defaultdict(dict))
    for run in json.loads(Path(path).read_text())["benchmarks"]:
        if "task" in (info := run["extra_info"]):
            case = "{rows:,} × {length:,}, {wavelet}, {level}".format(**info["case"])
            medians[case][info["task"]][info["contender"]] = run["stats"]["median"] * 1e6
    return medians


def fastest_peer(times):
    peer = min(times.keys() - {"wptfast", "copy"}, key=times.get)
    return peer, times[peer] / times["wptfast"]


def print_table(medians, speedups):
    print("| Batch × length, wavelet, level |", " | ".join(map(str.capitalize, speedups)), "| Copy |")
    print("|---" * (len(speedups) + 2) + "|")
    for case, tasks in medians.items():
        cells = ["{0:,.0f} µs, **{2:.1f}×** {1}".format(t["wptfast"], *fastest_peer(t)) for t in tasks.values()]
        print(f"| {case} |", " | ".join(cells), f"| {tasks['forward']['copy']:,.1f} µs |")
    print("| Geometric mean |", " | ".join(f"**{geometric_mean(s):.1f}×**" for s in speedups.values()), "| |")


def draw(cases, speedups, path):
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "wptfast"})
    figure, panels = plt.subplots(1, len(speedups), figsize=(10, 3.2), sharey=True, layout="constrained")
    for panel, (task, ratios) in zip(panels, speedups.items(), strict=True):
        panel.bar_label(panel.barh(np.arange(len(cases)), ratios, tick_label=cases), fmt="%.0f×", padding=2)
        panel.axvline(1, color="black", linewidth=0.8)
        panel.set(title=task.capitalize(), xlim=(0, 1.2 * max(ratios)))
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].invert_yaxis()
    figure.supxlabel("Speed relative to the fastest peer for each case", fontsize="medium")
    figure.savefig(path, metadata={"Date": None})


if __name__ == "__main__":
    results, chart = sys.argv[1:]
    medians = read_medians(results)
    tasks = next(iter(medians.values()))
    speedups = {task: [fastest_peer(times[task])[1] for times in medians.values()] for task in tasks}
    print_table(medians, speedups)
    draw(list(medians), speedups, chart)
