"""The paper's figures for Case One. Those of Case Two rest on private data, so nothing is set against them."""

# Table 5: the maximum, minimum, mean and standard deviation of ten trials, in percent, on data sets A and B.
FILTERS = {
    "fixed-db1": {"A": (99.67, 99.60, 99.62, 0.029), "B": (99.44, 98.67, 99.12, 0.308)},
    "fixed-db2": {"A": (99.71, 99.31, 99.47, 0.188), "B": (99.64, 98.84, 99.37, 0.327)},
    "fixed-db3": {"A": (99.84, 99.42, 99.64, 0.173), "B": (99.16, 98.98, 99.08, 0.074)},
    "fixed-db4": {"A": (99.76, 99.42, 99.61, 0.121), "B": (99.29, 98.62, 99.06, 0.256)},
    "finetuned-db1": {"A": (99.87, 99.60, 99.72, 0.098), "B": (99.51, 99.00, 99.34, 0.205)},
    "finetuned-db2": {"A": (99.80, 99.64, 99.73, 0.075), "B": (99.73, 99.18, 99.48, 0.244)},
    "finetuned-db3": {"A": (99.80, 99.64, 99.70, 0.081), "B": (99.69, 99.18, 99.40, 0.187)},
    "finetuned-db4": {"A": (99.80, 99.58, 99.70, 0.096), "B": (99.42, 98.98, 99.30, 0.230)},
}

# Table 6.
ACCURACY = {
    "WPT-CNN": 99.73,
    "VGGNet": 98.58,
    "2D-CNN": 99.10,
    "1D-CNN": 99.25,
    "ANN": 93.78,
    "SVM": 97.23,
    "KNN": 76.13,
    "RF": 92.99,
    "AB": 60.20,
}

# Table 7: training and testing.
SECONDS = {
    "WPT-CNN": (236.2, 30.54),
    "WPT-CNN, fixed": (165.5, 28.45),
    "VGGNet": (98.3, 14.85),
    "2D-CNN": (137.4, 29.37),
    "1D-CNN": (111.4, 10.65),
    "ANN": (285.2, 0.20),
    "SVM": (27.1, 0.35),
    "KNN": (None, 0.17),
    "RF": (4.9, 0.07),
    "AB": (3.1, 0.07),
}
