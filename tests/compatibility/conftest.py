"""Each test here runs once for each release. `old` is its memprof, and `memprof` is today's."""

import pytest

import releases
from support.runner import Memprof


@pytest.fixture(scope="session", params=releases.RELEASES, ids=lambda release: release.commit)
def release(request):
    return request.param


@pytest.fixture(scope="session")
def release_tree(release):
    return releases.build(release)


@pytest.fixture
def old(release_tree, tmp_path):
    """The release's memprof, run in the same directory as today's."""
    return Memprof(release_tree / "build" / "memprof", tmp_path)
