"""Recordings, data sets, leak-free splits and windows. File-format libraries load only when a file needs them."""

from wptfast.data.augmentation import add_white_noise
from wptfast.data.dataset import Dataset, LabelledRecording
from wptfast.data.folders import find_recordings
from wptfast.data.readers import read_blocks, read_recording
from wptfast.data.recording import Channel, Recording
from wptfast.data.simulator import simulate_spindle
from wptfast.data.sources import Data, load_dataset
from wptfast.data.spec import SignalSpec, conform, conform_blocks
from wptfast.data.splits import Segment, Split, split_dataset, whole_recordings
from wptfast.data.windows import Windows, WindowSource

__all__ = [
    "Channel",
    "Data",
    "Dataset",
    "LabelledRecording",
    "Recording",
    "Segment",
    "SignalSpec",
    "Split",
    "WindowSource",
    "Windows",
    "add_white_noise",
    "conform",
    "conform_blocks",
    "find_recordings",
    "load_dataset",
    "read_blocks",
    "read_recording",
    "simulate_spindle",
    "split_dataset",
    "whole_recordings",
]
