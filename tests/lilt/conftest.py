import pytest

from ernie_vil.lilt.training import build_task
from tests.lilt.support import made_up_form, recipe


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """A task that has learnt four forms. Tests must not change it."""
    folder = tmp_path_factory.mktemp("lilt")
    settings = recipe(folder, "forms", map(made_up_form, range(4)))
    task = build_task(settings)
    task.fit(settings)
    task.model.eval()
    return task
