"""A photo to try smsnet on: the astronaut Eileen Collins, by NASA, in the public domain, as scikit-image has it."""

from pathlib import Path

EXAMPLE_PHOTO = Path(__file__).with_name("astronaut.jpg")
