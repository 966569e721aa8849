"""Wall time and peak memory of each command, from a fresh process: `python bench/commands.py`."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import soundfile

from wptfast.data import simulate_spindle

COMMANDS = {
    "import torch": "-c __import__('torch')",
    "info": "-m wptfast info",
    "train": "-m wptfast train --out run",
    "train, light": "-m wptfast train --model light --out light",
    "evaluate": "-m wptfast evaluate run",
    "predict, 3 s of WAV": "-m wptfast predict run short.wav",
    "predict, 1 h of WAV": "-m wptfast predict run hour.wav",
    "predict, 1 h of WAV, light": "-m wptfast predict light hour.wav",
    "export": "-m wptfast export run",
}


def write_recordings(folder):
    recording = simulate_spindle(seconds=3, seed=1).recordings[0].recording
    for name, copies in (("short.wav", 1), ("hour.wav", 1200)):
        with soundfile.SoundFile(folder / name, "w", int(recording.sample_rate), 1, "FLOAT") as file:
            for _ in range(copies):
                file.write(recording.signal[0])


def measure(arguments, folder):
    """Seconds and megabytes."""
    began = time.perf_counter()
    process = subprocess.Popen([sys.executable, *arguments.split()], cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{arguments} failed")
    return time.perf_counter() - began, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        write_recordings(Path(scratch))
        for name, arguments in COMMANDS.items():
            print("{:<28}{:6.2f} s {:6.0f} MB".format(name, *measure(arguments, scratch)), flush=True)
