"""Labelled data as people have it (COCO, MPII, YOLO, labelling tools' files), read into one kind of record."""

from smsnet.datasets.records import HIDDEN, NOT_IN_SET, UNLABELLED, VISIBLE, Dataset, LabelledPhoto, Splits
from smsnet.datasets.splits import read_dataset, read_for_evaluation

__all__ = [
    "HIDDEN",
    "NOT_IN_SET",
    "UNLABELLED",
    "VISIBLE",
    "Dataset",
    "LabelledPhoto",
    "Splits",
    "read_dataset",
    "read_for_evaluation",
]
