"""Labelled data as people have it (COCO, MPII, YOLO and labelling tools' exports), read into one kind of record."""

from smsnet.datasets.discovery import read_dataset, read_for_evaluation
from smsnet.datasets.records import HIDDEN, NOT_IN_SET, UNLABELLED, VISIBLE, Dataset, LabelledPhoto, Splits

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
