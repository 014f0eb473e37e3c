"""The command that starts each contender's worker."""

import sys
from pathlib import Path

from . import environments
from .environments import SCRIPTS, exported_network, python_of
from .rows import MEDIAPIPE, SMSNET, Contender

SMSNET_JOBS = {"person": "boxes", "photo": "detect"}


def worker_command(contender: Contender, pictures: Path, cache: Path) -> list[str | Path]:
    """Installs or exports whatever the worker needs and does not have yet."""
    if contender.runtime == MEDIAPIPE:
        return [python_of(environments.MEDIAPIPE, cache), SCRIPTS / "mediapipe_worker.py", pictures]
    if contender.runtime != SMSNET:
        network = exported_network(contender.model, cache)
        python = python_of(environments.RUNTIMES, cache)
        return [python, SCRIPTS / "network_worker.py", contender.runtime, network]
    job = SMSNET_JOBS.get(contender.scene, "track")
    return [sys.executable, SCRIPTS / "smsnet_worker.py", job, pictures, contender.model, *contender.flags]
