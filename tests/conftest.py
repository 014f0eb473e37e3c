import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

NO_SHARED_DATA = "needs the shared data beside the checkout"


@pytest.fixture(scope="session")
def shared():
    """The folder of real photos, labels and clips beside the checkout. Tests that need it skip without it."""
    folder = Path(__file__).parents[2] / "shared"
    if not (folder / "data").is_dir():
        pytest.skip(NO_SHARED_DATA)
    return folder


@pytest.fixture(scope="session")
def astronaut():
    """A 512x512 RGB photo of one person, from the waist up."""
    from skimage import data

    photo = data.astronaut()
    photo.flags.writeable = False
    return photo


@pytest.fixture(scope="session")
def estimator():
    import smsnet

    return smsnet.PoseEstimator(threads=1)


@pytest.fixture
def run_smsnet(tmp_path):
    """Runs the real command in an empty folder, and checks that it shows no traceback."""

    def run(*arguments):
        command = [sys.executable, "-m", "smsnet", *map(str, arguments)]
        result = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, check=False)
        assert "Traceback" not in result.stderr, result.stderr
        return result

    return run


def pytest_terminal_summary(terminalreporter):
    if skipped := sum(NO_SHARED_DATA in str(report.longrepr) for report in terminalreporter.stats.get("skipped", [])):
        terminalreporter.write_sep("!", f"accuracy was NOT checked: {skipped} tests on real data need ../shared/data")
