"""The install scripts, in a copy of tools/ whose Python only records what pip is asked."""

import os
import shutil
import subprocess

import pytest

INDEX = "http://127.0.0.1:9/cpu"
PYTHON = """#!/bin/sh
case "$*" in
"-m venv"*) mkdir -p venv/bin && cp "$0" venv/bin/python && cp "$0" venv/bin/aaitk ;;
*" install "*)
    echo "$*" >>"$CALLS"
    case "$*" in
    *--no-index*) [ -n "$TORCH_ON_DISK" ] ;;
    *--index-url*) [ -z "$INDEX_DOWN" ] ;;
    esac ;;
esac
"""


class Checkout:
    def __init__(self, repository, folder):
        self.root, self.programs, self.calls = folder / "a checkout", folder / "bin", folder / "calls"
        (self.root / "tools").mkdir(parents=True)
        self.programs.mkdir()
        for name in ("activate.sh", "make_venv.sh", "test.sh", "constraints.txt"):
            shutil.copy(repository / "tools" / name, self.root / "tools")
        for name in ("bash", "cmp", "cp", "dirname", "grep", "mkdir"):
            (self.programs / name).symlink_to(shutil.which(name))
        self.add("python3", PYTHON)
        self.add("uname", "#!/bin/sh\necho Linux")

    def add(self, name, script):
        (self.programs / name).write_text(script)
        (self.programs / name).chmod(0o755)

    def run(self, command="source tools/activate.sh", shell="bash", **variables):
        """What the command printed, and pip's command lines."""
        self.calls.write_text("")
        env = {"PATH": str(self.programs), "CALLS": str(self.calls), "AAITK_TORCH_INDEX": INDEX, **variables}
        done = subprocess.run([shutil.which(shell), "-c", command], cwd=self.root, env=env, capture_output=True)
        assert done.returncode == 0, done.stderr
        return os.fsdecode(done.stdout + done.stderr), self.calls.read_text().splitlines()


@pytest.fixture
def checkout(repository, tmp_path):
    return Checkout(repository, tmp_path)


@pytest.mark.parametrize("shell", ["bash", "zsh"])
def test_activating_installs_once_from_any_folder(checkout, shell):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not on the PATH")
    command = "cd .. && source 'a checkout/tools/activate.sh' && command -v aaitk"
    for installs in (True, False):
        said, calls = checkout.run(command, shell)
        assert said.splitlines()[-1] == str(checkout.root / "tools/venv/bin/aaitk")
        assert bool(calls) == installs


@pytest.mark.parametrize("can_train", [True, False])
def test_an_aaitk_on_the_path_is_used_only_if_it_can_train(checkout, can_train):
    checkout.add("aaitk", f"#!/bin/sh\nexit {int(not can_train)}")
    said, calls = checkout.run("source tools/activate.sh && command -v aaitk")
    assert bool(calls) != can_train and ("tools/venv" in said) != can_train


def test_without_a_gpu_the_cpu_build_comes_first_and_progress_is_shown(checkout):
    _, (*_, torch, rest) = checkout.run()
    assert INDEX in torch and torch.endswith("+cpu") and "--editable" in rest
    assert "--quiet" not in torch + rest


def test_an_index_that_is_down_is_given_up_for_pypi(checkout):
    said, calls = checkout.run(INDEX_DOWN="1")
    assert "PyPI's is used" in said and "--editable" in calls[-1]


def test_a_build_on_disk_needs_no_other_index(checkout):
    assert not any(INDEX in call for call in checkout.run(TORCH_ON_DISK="1")[1])


@pytest.mark.parametrize(
    "system, gpu, asked, cpu",
    [("Linux", True, "", False), ("Linux", False, "cuda", False), ("Linux", True, "cpu", True), ("Darwin", 0, "", 0)],
)
def test_the_build_suits_the_machine_unless_one_is_asked_for(checkout, system, gpu, asked, cpu):
    checkout.add("uname", f"#!/bin/sh\necho {system}")
    checkout.add("nvidia-smi", f"#!/bin/sh\nexit {0 if gpu else 9}")
    assert any(INDEX in call for call in checkout.run(AAITK_TORCH=asked)[1]) == cpu


def test_only_the_tests_install_the_linters_and_they_run_without_shellcheck(checkout):
    assert "dev" not in checkout.run()[1][-1]
    for tool in ("ruff", "mypy", "lint-imports", "pytest"):
        checkout.add(tool, f"#!/bin/sh\necho ran {tool}")
    said, calls = checkout.run("tools/test.sh")
    assert calls[-1].endswith(",dev]") and "shellcheck is missing" in said and "ran pytest" in said
    assert not checkout.run("tools/test.sh")[1]
