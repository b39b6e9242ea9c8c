import multiprocessing
import os
import random
import re
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager

import pytest

from ernie_vil.core.errors import InputError
from ernie_vil.engine import launcher, processes, run_folder
from ernie_vil.engine.checkpoints import saved_steps
from ernie_vil.engine.history import read_metrics, read_validations
from tests.engine.toy import command, fit, losses, outcome
from tests.support import ROOT, run

TWO = {"NPROC": "2"}


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    folder = tmp_path_factory.mktemp("alone")
    fit(folder)
    return pytest.approx(losses(folder), abs=1e-4)


@contextmanager
def started(words, env=None, **options):
    environment = {**os.environ, "GLOO_SOCKET_IFNAME": "lo", **(env or {})}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen([str(w) for w in words], env=environment, **pipes, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_until(condition, process):
    deadline = time.monotonic() + 120
    while not condition():
        assert process.poll() is None, process.stdout.read()
        assert time.monotonic() < deadline
        time.sleep(0.002)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def test_two_processes_learn_what_one_does(alone, tmp_path):
    few = {"toy": {"batch_size": 1}}  # one process has no example
    bad = {"toy": {"faults": {"nan": [17]}}, "steps": 20}
    fit(tmp_path / "grown", steps=3)
    runs = {
        "plain": {"workers": 1},
        "split": {"accumulation": 2, "shard_optimizer": True},
        "shrunk": {"steps": 5, "shard_optimizer": True},
        "grown": {"shard_optimizer": True},
        "few": few,
        "bad": bad,
    }
    words = command(*({"output": tmp_path / name, **options} for name, options in runs.items()))
    assert run(*words, env=TWO, timeout=120).stdout == "trained on 2\n"
    fit(tmp_path / "shrunk")
    for name in ("plain", "split", "shrunk", "grown"):
        assert losses(tmp_path / name) == alone
    for name in ("few", "bad"):
        fit(tmp_path / "one" / name, **runs[name])
        assert losses(tmp_path / name) == pytest.approx(losses(tmp_path / "one" / name), abs=1e-4)
    assert None in losses(tmp_path / "bad")


@pytest.mark.parametrize(
    ("faults", "status", "message", "saved"),
    [
        ({"collate": ["input", 5, 1]}, 2, "error: captions.tsv:7: no such photo\nAdd it.", [5]),
        ({"losses": ["input", 5, 1]}, 2, "error: captions.tsv:7: no such photo\nAdd it.", []),
        ({"losses": ["memory", 5, 1]}, 2, "train.accumulation=2", [5]),
        ({"losses": ["SIGKILL", 5, 1]}, 2, "process 1 was ended by SIGKILL", []),
        ({"losses": ["SIGTERM", 4, 1]}, 143, "Stopped after 5 steps", [5]),
        ({"nan": [4]}, 2, "in step 0 it comes from example 4\n", [1]),
    ],
)
def test_one_processs_fault_ends_all_with_one_message(faults, status, message, saved, tmp_path):
    words = command({"output": tmp_path, "toy": {"faults": faults}, "bad_step_limit": 1})
    result = run(*words, env=TWO, status=status, timeout=120)
    assert result.stderr.count(message) == 1
    assert result.stderr.count("error:") == (status == 2)
    assert saved_steps(tmp_path) == saved


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_signals_reach_the_workers(number, tmp_path):
    words = command({"output": tmp_path, "steps": 10**6, "workers": 1})
    with started(words, TWO, start_new_session=True) as process:
        wait_until(lambda: read_metrics(tmp_path), process)
        os.killpg(process.pid, number)  # as a terminal does
        output = process.communicate(timeout=60)[0]  # ends once no worker holds the pipe
    assert "Traceback" not in output
    if number == signal.SIGINT:
        assert process.returncode == 130, output
        assert saved_steps(tmp_path) == [int(re.search(r"Stopped after (\d+)", output)[1])]
    with run_folder.claim(tmp_path):
        pass


def test_two_launcher_nodes_train_together(alone, tmp_path):
    launch = [sys.executable, "-m", "paddle.distributed.launch", "--host", "127.0.0.1"]
    launch += ["--nnodes", 2, "--nproc_per_node", 1, "--master", f"127.0.0.1:{free_port()}"]
    words = command({"output": tmp_path / "run"})
    with ExitStack() as stack:
        nodes = [
            stack.enter_context(started([*launch, "--log_dir", tmp_path / name, *words]))
            for name in "ab"
        ]
        for node in nodes:
            stack.callback(node.terminate)  # lets the launcher end its worker
        output = "".join(node.communicate(timeout=120)[0] for node in nodes)
    assert [node.returncode for node in nodes] == [0, 0], output
    assert "trained on 2" in output
    assert losses(tmp_path / "run") == alone


def test_the_slurm_example_starts_tasks_that_train_together(alone, tmp_path):
    """Slurm's two programs are stood in for, with the variables that its manual lists."""
    (tmp_path / "scontrol").write_text("#!/bin/sh\nprintf '127.0.0.1\\n127.0.0.1\\n'\n")
    (tmp_path / "srun").write_text(
        '#!/bin/sh\n[ "$2 $3 $4" = "python -m ernie_vil" ] || exit 9\nshift 4\n'
        '[ "$SRUN_CPUS_PER_TASK" = 6 ] || exit 8\n'
        "export SLURM_STEP_NUM_TASKS=2 SLURM_LOCALID=0 GLOO_SOCKET_IFNAME=lo\n"
        'SLURM_PROCID=1 "$@" &\nSLURM_PROCID=0 "$@" && wait $!\n'
    )
    for name in ("scontrol", "srun"):
        (tmp_path / name).chmod(0o755)
    env = {"SLURM_JOB_NODELIST": "n[1-2]", "SLURM_JOB_ID": "1", "MASTER_PORT": str(free_port())}
    env |= {"PATH": f"{tmp_path}:{os.environ['PATH']}", "SLURM_CPUS_PER_TASK": "6"}
    words = command({"output": tmp_path / "run"})
    result = run("sh", ROOT / "scripts/slurm_example.sh", *words, env=env, timeout=120)
    assert result.stdout == "trained on 2\n"
    assert losses(tmp_path / "run") == alone


def unsupervised(stack, words, **variables):
    """Two workers as on two nodes, where no launcher sees the other one's end."""
    env = {"SLURM_STEP_NUM_TASKS": "2", "SLURM_LOCALID": "0", "TOY_SILENCE": "4", **variables}
    env |= {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free_port())}
    return [stack.enter_context(started(words, {**env, "SLURM_PROCID": rank})) for rank in "01"]


@pytest.mark.parametrize(("what", "rank"), [("SIGKILL", 1), ("input", 1), ("SIGKILL", 0)])
def test_a_dead_node_ends_the_other(what, rank, tmp_path):
    words = command({"output": tmp_path, "toy": {"faults": {"losses": [what, 5, rank]}}})
    with ExitStack() as stack:
        other = unsupervised(stack, words)[1 - rank]
        output = other.communicate(timeout=120)[0]
    assert other.returncode != 0 and "Traceback" not in output
    assert ("process 1 died" if rank else "lost contact") in output


def test_a_slow_node_is_not_taken_for_dead(alone, tmp_path):
    """Process 1 is late by more than gloo's own limit, and at the end leaves long before 0."""
    words = command({"output": tmp_path, "toy": {"faults": {"losses": [32, 5, 1]}}})
    with ExitStack() as stack:
        workers = unsupervised(stack, words, TOY_LINGER="6")
        output = [worker.communicate(timeout=180)[0] for worker in workers]
    assert [worker.returncode for worker in workers] == [0, 0], output
    assert losses(tmp_path) == alone


def test_launch_if_needed_reruns_the_command(monkeypatch, capfd):
    monkeypatch.setenv("NPROC", "2")
    monkeypatch.setattr(launcher, "_GRACE_SECONDS", 60)
    with pytest.raises(SystemExit) as end:
        processes.launch_if_needed(["no-such-command"])
    assert end.value.code == 2
    assert capfd.readouterr().err.count("No such command") == 1


@pytest.mark.parametrize("value", ["0", "two", "-1", "1.5", "100000"])
def test_a_wrong_nproc_is_refused(value, monkeypatch):
    monkeypatch.setenv("NPROC", value)
    with pytest.raises(InputError, match="NPROC"):
        processes.wanted_count()


def test_workers_that_wait_for_a_dead_one_are_ended(monkeypatch):
    """NCCL, unlike gloo, does not notice that a peer has gone."""
    monkeypatch.setattr(launcher, "_GRACE_SECONDS", 0.1)
    script = '[ "$PADDLE_TRAINER_ID" = 1 ] && exit 7; exec sleep 600'
    assert launcher.run_workers(["sh", "-c", script], 2) == 7


def test_twenty_kills_change_nothing(tmp_path):
    options = {"steps": 400, "save_steps": 7, "validate_steps": 45, "accumulation": 2}
    fit(tmp_path / "unbroken", {"rate": 0.2}, **options)
    folder, chance, during_save = tmp_path / "killed", random.Random(0), 0
    toy = {"rate": 0.2, "faults": {"slow_save": 0.02}}
    for kill in range(20):
        partials = set(folder.glob(".step_*"))
        target = 15 * kill + chance.randrange(15)
        # Forked, to spare twenty imports of Paddle.
        process = multiprocessing.get_context("fork").Process(
            target=fit, args=(folder, toy), kwargs={"workers": 1, **options}
        )
        process.start()
        try:
            while max(saved_steps(folder), default=0) < target or (
                kill % 3 == 0 and set(folder.glob(".step_*")) <= partials
            ):
                assert process.is_alive()
                time.sleep(0.002)
            time.sleep(chance.uniform(0, 0.01 if kill % 3 == 0 else 0.08))
        finally:
            process.kill()
            process.join()
        assert process.exitcode == -signal.SIGKILL
        during_save += any(folder.glob(".step_*"))
    fit(folder, toy, **options)
    assert during_save >= 3
    assert outcome(folder) == outcome(tmp_path / "unbroken")
    assert read_validations(folder) == read_validations(tmp_path / "unbroken")
    assert saved_steps(folder) == saved_steps(tmp_path / "unbroken")
    assert not any(folder.glob(".*.partial"))
