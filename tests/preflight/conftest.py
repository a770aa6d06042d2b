import pytest

from gpudoctor.matrix import load_matrix
from tests.preflight.project import Project


@pytest.fixture(scope="session")
def matrix():
    return load_matrix()


@pytest.fixture
def project(tmp_path, monkeypatch, matrix):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("gpudoctor.matrix.load_matrix", lambda overlay: matrix)  # read the tables once
    return Project(tmp_path)
