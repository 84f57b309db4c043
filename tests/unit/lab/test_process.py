import pytest

from lab.process import LabError, is_locked, run
from tests.support.watching import eventually


@pytest.mark.parametrize("stall", ["sleep 600", "kill -STOP $$"])
def test_a_command_that_overruns_is_ended_with_all_that_it_started(tmp_path, stall):
    lock = tmp_path / "lock"
    with pytest.raises(LabError, match=r"did not end within 2 s:\nlocked"):
        run("sh", "-c", f"exec 9>{lock}; flock 9; sleep 600 & echo locked; {stall}", seconds=2, check=False)
    eventually(lambda: not is_locked(lock), 10)
