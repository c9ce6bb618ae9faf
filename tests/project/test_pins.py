"""The release that JAX901 assumes, for each way of pinning one."""

import pytest

from flake8_jax.library.removals import table, version_of
from flake8_jax.project.pins import target_of
from flake8_jax.project.project import Project
from flake8_jax.settings import Settings
from flake8_jax.source.outlining import outline

NEWEST = table().releases[-1]
UV_LOCK = '[[package]]\nname = "jax"\nversion = "{}"\n\n'


def target(folder, text="", **settings):
    return target_of(outline(text, folder / "src" / "a.py"), Settings(**settings), Project())


@pytest.fixture(autouse=True)
def repository(write):
    write(".git/HEAD", "")


@pytest.mark.parametrize(
    ("name", "text", "floor", "release"),
    [
        ("requirements.txt", "numpy\njax[cuda12]==0.4.20  # gpu\n", "0.4.20", "0.4.20"),
        ("requirements.txt", "\ufeffJAX >= 0.4.25, < 0.6\r\n", "0.4.25", "0.5.3"),
        ("requirements.txt", "jax\njaxlib==0.4.7+cuda11.cudnn86\n", "0.4.7", "0.4.7"),
        ("requirements/base.in", "jax~=0.4.30\n", "0.4.30", "0.4.38"),
        ("scripts/gpu_env.yml", "dependencies:\n  - jax=0.4.28\n", "0.4.28", "0.4.28"),
        ("dev-requirements.txt", "jax<=0.4.13\n", "", "0.4.13"),
        (
            "requirements.txt",
            'jax==0.4.30; python_version < "3.10"\njax==0.6.2; python_version >= "3.10"\n',
            "0.4.30",
            "0.6.2",
        ),
        ("pyproject.toml", '[project]\ndependencies = ["jax>=0.4.26"]\n', "0.4.26", NEWEST),
        ("pyproject.toml", '[tool.poetry.dependencies]\njax = "^0.4.20"\n', "0.4.20", "0.4.38"),
        ("pyproject.toml", 'jax = { extras = ["cpu"], version = "0.4.23" }\n', "0.4.23", "0.4.23"),
        ("setup.py", "setup(install_requires=['jax>=0.3.1,<0.4'])\n", "0.3.1", "0.3.25"),
        ("setup.cfg", "[options]\ninstall_requires =\n    jax==0.4.*\n", "0.4", "0.4.38"),
        (
            "environment.yml",
            "dependencies:\n  - conda-forge::jax=0.4.14=pyhd8\n",
            "0.4.14",
            "0.4.14",
        ),
        ("uv.lock", UV_LOCK.format("0.6.2") + UV_LOCK.format("0.7.1"), "0.6.2", "0.7.1"),
        ("poetry.lock", 'jax = ">=0.1"\n' + UV_LOCK.format("0.4.28"), "0.4.28", "0.4.28"),
        ("conda-lock.yml", "package:\n- name: jax\n  version: 0.4.25\n", "0.4.25", "0.4.25"),
        ("a-1.dist-info/METADATA", "Requires-Dist: jax (<0.5)\n\njax==0.1.1", "", "0.4.38"),
        ("Pipfile.lock", '{"jax": {"hashes": [], "version": "==0.5.0"}}', "0.5.0", "0.5.0"),
    ],
)
def test_a_pin_is_read(folder, write, name, text, floor, release):
    write(name, text)
    found = target(folder)
    assert (".".join(map(str, found.floor)), found.release) == (floor, version_of(release))
    assert found.why.endswith(name)


@pytest.mark.parametrize(
    "text", ["# jax==0.4.1\n", "jaxtyping==0.2.1\nmy-jax==0.1\n", "jax\n", "jax==1,<0\n", b"\xff"]
)
def test_what_pins_nothing(folder, write, text):
    write("requirements.txt", text)
    assert target(folder).release == version_of(NEWEST)
    assert "no pin" in target(folder).why


def test_pins_that_cannot_be_read_are_named(folder, write):
    write("requirements.txt", "jax==0.4.20\r\n".encode("utf-16"))
    assert target(folder).why.endswith("requirements.txt is not saved as UTF-8")
    write("setup.py", "setup(install_requires=['jax==0.5.0'])")
    assert target(folder).release == (0, 5, 0)


def test_a_workspace_lock_gives_the_release_and_the_package_its_floor(folder, write):
    write("uv.lock", UV_LOCK.format("0.6.2"))
    write("src/pyproject.toml", 'dependencies = ["jax>=0.4.20"]')
    assert target(folder) == ((0, 6, 2), "locked in uv.lock", (0, 4, 20))


def test_the_nearest_pin_wins_and_another_repository_does_not_count(folder, write):
    write("requirements.txt", "jax==0.4.1")
    write("src/requirements.txt", "jax==0.5.0")
    assert target(folder).release == (0, 5, 0)
    write("src/requirements.txt", "")
    write("src/.git", "gitdir: elsewhere")
    assert target(folder).release == version_of(NEWEST)


def test_a_script_and_then_the_setting_overrule_the_project(folder, write):
    write("requirements.txt", "jax==0.4.1")
    script = '# /// script\n# dependencies = ["jax==0.5.1"]\n# ///\n'
    assert target(folder, script).release == (0, 5, 1)
    assert target(folder, script, jax_version=(0, 6)).release == (0, 6, 2)
