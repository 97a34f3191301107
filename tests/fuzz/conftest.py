import shutil
from random import Random

import pytest

pytest.register_assert_rewrite("tests.fuzz.assertions")


def run_case(check_case, seed):
    try:
        return check_case(Random(seed))
    except Exception as error:
        error.add_note(f"seed {seed}")
        raise


@pytest.fixture
def fuzz(project, tmp_path):
    """Calls `check_case(random)` for each seed, in an empty repository, and returns the set of its results.

    A test asserts on that set, so that it fails if the damage stops reaching the accepting or the rejecting code.
    """

    def run_cases(check_case, case_count):
        results = set()
        for seed in range(case_count):
            for path in tmp_path.iterdir():
                if path.is_dir():
                    shutil.rmtree(path)
                else:
                    path.unlink()
            project({".git": ""})
            results.add(run_case(check_case, seed))
        return results

    return run_cases
