import shutil

import pytest

from studies import cli


@pytest.fixture(scope="session")
def new_workspace(tmp_path_factory):
    folder = tmp_path_factory.mktemp("new")
    cli(folder, "init", ".")
    return folder


@pytest.fixture
def folder(new_workspace, tmp_path):
    return shutil.copytree(new_workspace, tmp_path, dirs_exist_ok=True)
