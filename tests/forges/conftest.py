import pytest

from tests.forges import gitea, github
from tests.forges.site import Site
from tests.jobs.conftest import host, scripted  # noqa: F401

GITEA = pytest.param("gitea", marks=pytest.mark.xdist_group("gitea"))


@pytest.fixture(scope="session")
def gitea_server(tmp_path_factory):
    with gitea.serve(tmp_path_factory.mktemp("gitea")) as server:
        yield server


@pytest.fixture
def github_server(tmp_path_factory):
    with github.serve(tmp_path_factory.mktemp("github")) as server:
        yield server


@pytest.fixture(params=["github", GITEA])
def site(request):
    return Site(request.getfixturevalue(f"{request.param}_server"))


# For what does not depend on the forge, or what only the stand-in can be made to do.
on_github = pytest.mark.parametrize("site", ["github"], indirect=True)
# Each push to a real Gitea costs seconds.
gitea_if_long = pytest.mark.parametrize(
    "site", ["github", pytest.param("gitea", marks=[*GITEA.marks, pytest.mark.long])], indirect=True
)
