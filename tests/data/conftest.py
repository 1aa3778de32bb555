import socket
import sys
from functools import cache
from pathlib import Path

import pytest
from hydra import compose, initialize_config_dir
from omegaconf import OmegaConf

import runner.data

CONF = Path(__file__).resolve().parents[2] / "conf"


@pytest.fixture(autouse=True)
def loopback_only(monkeypatch):
    """Downloads are off unless a test turns them on, and then only 127.0.0.1 resolves."""
    resolve = socket.getaddrinfo

    def guarded(host, *args, **kwargs):
        assert host == "127.0.0.1", f"a test tried to reach {host}"
        return resolve(host, *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)
    monkeypatch.setenv("SMOOTHGRAPH_OFFLINE", "1")
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setitem(sys.modules, "outdated", None)  # ogb's version check


@pytest.fixture(scope="session")
def settings():
    @cache
    def composed(name):
        with initialize_config_dir(str(CONF), version_base=None):
            return OmegaConf.to_container(compose(f"dataset/{name}").dataset)

    return lambda name, **changes: composed(name) | changes


@pytest.fixture
def load(settings, tmp_path):
    def load(name, data_root=tmp_path, **changes):
        return runner.data.load(settings(name, **changes), data_root, tmp_path / "cache")

    return load
