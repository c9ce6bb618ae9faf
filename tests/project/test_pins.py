"""The release that JAX901 assumes, for each way of pinning one."""

import pytest
from frontend_samples import notebook

from flake8_jax.library.removals import table, version_of
from flake8_jax.project.pins.targets import flax_target, jax_target
from flake8_jax.project.project import Project
from flake8_jax.settings import Settings
from flake8_jax.source.opening import open_document
from flake8_jax.source.outlining import outline

NEWEST = table().releases[-1]
POETRY = "[tool.poetry.dependencies]\n"
PROJECT = '[project]\ndependencies = ["{}"]\n'
UV_LOCK = '[[package]]\nname = "jax"\nversion = "{}"\n\n'


def target(folder, text="", **settings):
    return jax_target(outline(text, folder / "src" / "a.py"), Settings(**settings), Project())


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
        (
            "pyproject.toml",
            POETRY + 'jax = { extras = ["cpu"], version = "0.4.23" }\n',
            "0.4.23",
            "0.4.23",
        ),
        ("setup.py", "setup(install_requires=['jax>=0.3.1,<0.4'])\n", "0.3.1", "0.3.25"),
        ("setup.cfg", "[options]\ninstall_requires =\n    jax==0.4.*\n", "0.4.0", "0.4.38"),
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
        ("Pipfile.lock", '{"default": {"jax": {"version": "==0.5.0"}}}', "0.5.0", "0.5.0"),
        ("requirements.txt", "jax==0.3.13\njaxlib==0.3.10\n", "0.3.13", "0.3.13"),
        ("requirements.txt", "jax=0.3.1=pypi_0\npython=3.9.7=h12\n", "0.3.1", "0.3.1"),
        ("Pipfile", '[packages]\njax = "<0.5"\n', "", "0.4.38"),
        ("requirements.lock", "-e file:.\njax==0.4.30\n    # via a\n", "0.4.30", "0.4.30"),
        ("requirements.txt", "jax [cuda12] == 0.4.30\n", "0.4.30", "0.4.30"),
        ("requirements.txt", "jax==0.4.30 \\\n    --hash=sha256:ab\n", "0.4.30", "0.4.30"),
        ("pyproject.toml", '[tool.poetry.dependencies.jax]\nversion = "~0.5"\n', "0.5.0", "0.5.3"),
        (
            "pyproject.toml",
            POETRY + 'jax = [{version="0.4.30"}, {version="0.5.1"}]',
            "0.4.30",
            "0.5.1",
        ),
        ("pyproject.toml", '[project.optional-dependencies]\na = ["jax<0.6"]', "", "0.5.3"),
        ("pixi.toml", '[dependencies]\njax = ">=0.5,<0.6"\n', "0.5.0", "0.5.3"),
        ("pixi.lock", "- conda: noarch/jax-0.5.2-pyhd8.conda\n", "0.5.2", "0.5.2"),
        ("environment.yml", "dependencies:\n- pip:\n  - jax<0.5\n", "", "0.4.38"),
        ("Dockerfile", 'RUN pip install -U \\\n  "jax[cuda]==0.4.30" && ls\n', "0.4.30", "0.4.30"),
        ("pyproject.toml", '[project]\nrequires-python = ">=3.10,<3.11"\n', "", "0.6.2"),
        ("pyproject.toml", POETRY + 'python = "~3.9"\n', "", "0.4.30"),
        (".python-version", "3.10.13\n", "", "0.6.2"),
        ("environment.yml", "dependencies:\n- python=3.10\n- jax\n", "", "0.6.2"),
        ("setup.py", "setup(python_requires='==3.9.*')", "", "0.4.30"),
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
    write("src/pyproject.toml", PROJECT.format("jax>=0.4.20"))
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


@pytest.mark.parametrize(
    ("name", "content", "release"),
    [
        ("a.ipynb", notebook("!pip install -q jax==0.4.30 numpy"), "0.4.30"),
        ("a.ipynb", notebook("%pip install 'jax[cpu]<0.5'  # old"), "0.4.38"),
        ("a.ipynb", notebook("pip install jax==0.4.30"), "0.4.30"),
        ("a.ipynb", notebook("%%capture\n!uv pip install \\\n  jax==0.4.30"), "0.4.30"),
        (
            "a.ipynb",
            notebook("%%bash\n# pip install jax==0.3.1\npip install jax==0.4.30"),
            "0.4.30",
        ),
        ("a.ipynb", notebook("%conda install -c conda-forge jax=0.4.30"), "0.4.30"),
        ("a.py", "# %%\n# !pip install jax==0.4.30\n# %%\nimport jax\n", "0.4.30"),
        ("a.ipynb", notebook("# !pip install jax==0.4.30"), NEWEST),
        ("a.ipynb", notebook("!pip uninstall jax==0.4.30"), NEWEST),
        ("a.py", "# pip install jax==0.4.30\nimport jax\n", NEWEST),
    ],
)
def test_only_an_install_that_runs_counts(folder, name, content, release):
    assert target(folder, open_document(name, content).code).release == version_of(release)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("pyproject.toml", '[project.optional-dependencies]\nold = ["jax==0.4.1"]\n'),
        ("pyproject.toml", '[dependency-groups]\nold = ["jax==0.4.1", {include-group = "a"}]\n'),
        ("pyproject.toml", '[tool.poetry.group.old.dependencies]\njax = "0.4.1"\n'),
        ("setup.py", "setup(extras_require={'old': ['jax==0.4.1']})"),
        ("setup.cfg", "[options.extras_require]\nold = jax==0.4.1\n"),
        ("requirements-docs.txt", "jax==0.4.1\n"),
    ],
)
def test_a_lock_or_else_the_main_dependencies_overrule_an_extra(folder, write, name, text):
    write(name, text)
    assert target(folder).release == (0, 4, 1)
    write("requirements.txt", "jax\n")
    assert target(folder).release == version_of(NEWEST)
    write("requirements.txt", "jax<0.5\n")
    write("uv.lock", UV_LOCK.format("0.6.2"))
    assert target(folder).release == (0, 6, 2)


def test_included_files_are_read_once(folder, write):
    write("requirements.txt", "-r deps/base.txt\njax\n")
    write("deps/base.txt", "-r ../requirements.txt\n-c pins\n-r missing.txt\n")
    write("deps/pins", "jax==0.4.30\n")
    assert target(folder).release == (0, 4, 30)


def test_python_chooses_among_markers_and_locked_releases(folder, write):
    write(".python-version", "3.10\n")
    write("requirements.txt", 'jax<0.5; python_version<"3.11"\njax; python_version>="3.11"\n')
    assert target(folder).release == (0, 4, 38)
    write("uv.lock", UV_LOCK.format("0.6.2") + UV_LOCK.format("0.7.1"))
    assert target(folder).release == (0, 6, 2)


@pytest.mark.parametrize("name", ["pyproject.toml", "setup.py", "setup.cfg", "environment.yml"])
def test_a_file_that_does_not_parse_is_named(folder, write, name):
    write(name, "[jax==0.4.1")
    assert target(folder).why.endswith(f"{name} does not parse")


@pytest.mark.parametrize(
    ("text", "series"),
    [
        ("flax\n", 12),
        ("flax==0.10.6\n", 10),
        ("flax<0.9\n", 8),
        ("flax>0.10.6,<0.11.0\n", 10),
        ("jax==0.6.2\n", 11),
        ("jax<0.6", 10),
    ],
)
def test_flax_is_held_down_by_its_own_pin_and_by_that_of_jax(folder, write, text, series):
    write("requirements.txt", text)
    assert flax_target(outline("", folder / "a.py"), Settings(), Project()).release[1] == series
