import pytest


@pytest.fixture(autouse=True)
def _no_stray_settings(tmp_path, monkeypatch):
    """Each test runs in its own folder, where no settings file of the developer's is found."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("GPUDOCTOR_CONFIG", raising=False)
