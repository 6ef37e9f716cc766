"""Each way to install runs the main job outside the checkout, on the fake CUDA libraries."""

import json
import os
import re
import shlex
import shutil
import sys

import pytest
from deployment import counts, launches, program, require, run

from support import BUILD, ROOT, SAMPLE, fake
from support.recording import Recording

# What docs/install.md states: glibc's headers from 2.38 on redirect strtol and sscanf to new symbols.
BUILD_GLIBC = tuple(map(int, os.confstr("CS_GNU_LIBC_VERSION").split()[1].split(".")[:2]))
OLDEST_GLIBC = (2, 34) if BUILD_GLIBC < (2, 38) else (2, 38)
GLIBC_LIBRARIES = re.compile(r"lib[cm]\.so\.6|ld-linux-.*")
STEP = launches(matmul=(12, 1000))


def assert_has_notices(prefix):
    folder = prefix / "share/tpagent/notices"
    page = (folder / "README.md").read_text()
    assert {path.name for path in folder.glob("*.txt")} == set(re.findall(r"\]\((.+?)\)", page))
    archives = set(re.findall(r"^\w+_ARCHIVE:FILEPATH=.*/(.*)", (BUILD / "CMakeCache.txt").read_text(), re.M))
    assert "libelf.a" in archives
    assert archives <= set(re.findall(r"`(.+?)`", page))


def assert_main_job_runs(prefix, folder):
    tpagent = prefix / "bin" / "tpagent"
    printed = run(tpagent, "run", "--", "printenv", "CUDA_INJECTION64_PATH", cwd=folder).stdout
    assert os.path.samefile(printed.strip(), prefix / "lib" / "libtpagent.so")
    assert "matmul" in run(tpagent, "run", "--", *program(folder / "step", STEP), cwd=folder).stderr
    run(tpagent, "export", "tpagent-trace", "-o", "logs", "--all", cwd=folder)
    events = [
        json.loads(line) for path in folder.glob("logs/*.ndjson") for line in path.read_text().splitlines()
    ]
    assert sum(event["event_type"] == "launch" for event in events) == 12
    for script in ("slurm", "nightly", "clickhouse"):
        assert "usage" in run(prefix / "bin" / f"tpagent-{script}", "--help").stdout
    assert os.access(prefix / "share/tpagent/slurm/task-prolog", os.X_OK)
    assert_has_notices(prefix)


@pytest.fixture(scope="module")
def workshop(tmp_path_factory):
    """All builds happen below this folder, where ccache sees the same relative paths in every run."""
    folder = tmp_path_factory.mktemp("workshop")
    variables = {"CMAKE_C_COMPILER_LAUNCHER": "ccache", "CCACHE_BASEDIR": folder, "TMPDIR": folder}
    with pytest.MonkeyPatch.context() as patch:
        for name, value in variables.items():
            patch.setenv(name, str(value))
        yield folder


@pytest.fixture(scope="module")
def checkout(workshop):
    """A git repository of the working tree's sources."""
    folder = workshop / "checkout"
    for name in ("agent", "common", "converters", "deploy", "docs", "proto", "python"):
        shutil.copytree(ROOT / name, folder / name)
    for name in ("CMakeLists.txt", "pyproject.toml"):
        shutil.copy(ROOT / name, folder)
    run("git", "init", folder)
    run("git", "add", ".", cwd=folder)
    run(
        "git",
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@example.com",
        "commit",
        "-m",
        "Sources",
        cwd=folder,
    )
    return folder


@pytest.fixture(scope="module")
def dockerfile():
    """The RUN commands of the build stage and of the final one."""
    return re.findall(r"^RUN (.*)", (ROOT / "deploy/kubernetes/Dockerfile").read_text(), re.MULTILINE)


@pytest.fixture(scope="module")
def dist(checkout, dockerfile):
    require("dpkg-deb")
    run("sh", "-c", dockerfile[0].replace("/src", str(checkout)))
    run(checkout / "deploy/package", "tarball", "wheel")
    return checkout / "dist"


def new_environment(folder):
    run(sys.executable, "-m", "venv", "--without-pip", folder)
    return [sys.executable, "-m", "pip", "--python", folder / "bin" / "python"]


def test_a_moved_tree_finds_its_own_agent(tree, tmp_path):
    assert_main_job_runs(tree, tmp_path)


def test_a_link_to_the_command_finds_the_agent(tree, tmp_path):
    (tmp_path / "tpagent").symlink_to(tree / "bin" / "tpagent")
    run(tmp_path / "tpagent", "run", "--", *program(tmp_path / "step", STEP), cwd=tmp_path)
    assert counts(tmp_path / "tpagent-trace") == {"matmul": 12}


def test_the_manual_completion_and_schemas_work_where_they_are_installed(tree, tmp_path):
    manual = run(require("man"), "--warnings", "-M", tree / "share/man", "tpagent")
    assert "summarize" in manual.stdout
    assert manual.stderr == ""
    completion = tree / "share/bash-completion/completions/tpagent"
    [function] = re.findall(r"-F (\w+)", completion.read_text())
    typed = "COMP_WORDS=(tpagent summ) COMP_CWORD=1"
    complete = f'source "$0"; {typed}; {function} tpagent summ tpagent; echo $COMPREPLY'
    assert run("bash", "-c", complete, completion).stdout == "summarize\n"
    run(
        "protoc-c",
        f"--c_out={tmp_path}",
        "proto/summary.proto",
        "proto/trace.proto",
        cwd=tree / "share/tpagent",
    )


def test_the_tarball(dist, tmp_path):
    [tarball] = dist.glob("*.tar.gz")
    run("tar", "-xf", tarball, "-C", tmp_path)
    assert_main_job_runs(tmp_path / tarball.name.removesuffix(".tar.gz"), tmp_path)


def test_the_wheel(dist, tmp_path):
    [wheel] = dist.glob("tpagent-*-py3-none-*linux*.whl")
    pip = new_environment(tmp_path / "venv")
    run(*pip, "install", "--no-index", wheel)
    assert_main_job_runs(tmp_path / "venv", tmp_path)
    script = "import sys, tpagent; assert tpagent.load(sys.argv[1]).report()['executions'] == 664"
    run(tmp_path / "venv" / "bin" / "python", "-I", "-c", script, SAMPLE)
    assert list((tmp_path / "venv").rglob("tpagent/py.typed"))
    run(*pip, "uninstall", "--yes", "tpagent")
    assert not [path for path in (tmp_path / "venv").rglob("*tpagent*") if path.is_file()]


def test_pip_installs_from_a_git_url_with_the_headers_of_nvidias_wheels(checkout, workshop, tmp_path):
    pip = new_environment(tmp_path / "venv")
    run(
        *pip,
        "install",
        "--no-cache-dir",
        "--no-clean",
        f"git+file://{checkout}",
        "--config-settings=build-dir=build",
    )
    assert_main_job_runs(tmp_path / "venv", tmp_path)
    [cache] = workshop.glob("pip-req-build-*/build/CMakeCache.txt")
    folders = re.findall(r"TPAGENT_FOLDER_OF_\w+:PATH=(.*)", cache.read_text())
    assert len(folders) == 3
    assert all(folder.endswith("nvidia/cu13/include") for folder in folders)


@pytest.mark.skipif(
    os.geteuid() != 0, reason="installs the .deb into an overlay of the system, which takes root"
)
def test_after_the_deb_is_installed_the_bare_name_works(dist, dockerfile, tmp_path):
    step = shlex.join(program(tmp_path / "step", STEP))
    script = f"""
        mkdir layers && mount -t tmpfs layers layers
        for folder in usr etc var; do
            mkdir layers/$folder layers/$folder.work
            layers=lowerdir=/$folder,upperdir=layers/$folder,workdir=layers/$folder.work
            mount -t overlay -o $layers none /$folder
        done
        {dockerfile[1].replace("/packages", str(dist))}
        CUDA_INJECTION64_PATH=libtpagent.so TPAGENT_DIR=bare {step}
        /usr/bin/tpagent run -o wrapped -- {step}
        /sbin/ldconfig -p | grep libtpagent.so
        dpkg --purge tpagent
        test ! -e /usr/lib/libtpagent.so
    """
    run("unshare", "--mount", "sh", "-ec", script, cwd=tmp_path)
    assert counts(tmp_path / "bare") == counts(tmp_path / "wrapped") == {"matmul": 12}


def test_the_deb_needs_only_glibc(dist, tmp_path):
    [deb] = dist.glob("*.deb")
    assert re.fullmatch(r"libc6 \(>= [\d.]+\)\n", run("dpkg-deb", "--field", deb, "Depends").stdout)
    run("dpkg-deb", "--extract", deb, tmp_path)
    assert_has_notices(tmp_path / "usr")
    for binary in ("usr/lib/libtpagent.so", "usr/bin/tpagent"):
        listing = run("readelf", "--dynamic", "--version-info", tmp_path / binary).stdout
        assert all(
            GLIBC_LIBRARIES.fullmatch(name) for name in re.findall(r"Shared library: \[(.*)\]", listing)
        )
        assert "PATH)" not in listing
        versions = [(int(major), int(minor)) for major, minor in re.findall(r"GLIBC_(\d+)\.(\d+)", listing)]
        assert max(versions) <= OLDEST_GLIBC


@pytest.mark.skipif(
    OLDEST_GLIBC != (2, 34) or "TPAGENT_TEST_OLD_GLIBC" not in os.environ,
    reason="needs a build against glibc before 2.38, and TPAGENT_TEST_OLD_GLIBC",
)
def test_the_deb_records_native_stacks_on_glibc_2_34(dist, tmp_path):
    glibc = os.environ["TPAGENT_TEST_OLD_GLIBC"]
    [deb] = dist.glob("*.deb")
    run("dpkg-deb", "--extract", deb, tmp_path)
    tpagent, launcher = tmp_path / "usr/bin/tpagent", shutil.copy(fake.PROGRAM, tmp_path)
    for binary in (tpagent, launcher):
        run("patchelf", "--set-interpreter", f"{glibc}/ld-linux-x86-64.so.2", binary)
    (tmp_path / "script").write_text("via aba\nlaunch matmul count=3\nend\nsync\n")
    variables = {"LD_LIBRARY_PATH": f"{glibc}:{fake.FOLDER}", "TPAGENT_CUPTI": fake.CUPTI_13}
    assert "matmul" in run(tpagent, "run", "--", launcher, "script", cwd=tmp_path, env=variables).stderr
    stacks = [run.launch.site.native_stack.locations for run in Recording(tmp_path / "tpagent-trace").runs]
    frames = [[at.function for at in stack if at.function.startswith("frame_")] for stack in stacks]
    assert frames == [["frame_alpha", "frame_beta", "frame_alpha"]] * 3
    assert all(any(at.file == f"{glibc}/libc.so.6" for at in stack) for stack in stacks)


def quickstart(checkout, **variables):
    return run(checkout / "deploy/quickstart", env={"TPAGENT_BUILD_DIR": "build-release", **variables})


def test_the_quickstart_without_a_gpu_converts_the_sample_and_says_so(checkout, dist):
    shutil.copytree(SAMPLE, checkout / "tests/data/sample")
    result = quickstart(checkout, CUDA_VISIBLE_DEVICES="")
    assert "There is no usable GPU" in result.stderr
    assert "axpy" in result.stdout
    assert list(checkout.glob("build-release/quickstart/logs/*.ndjson"))


def test_the_quickstart_with_a_gpu_records_the_example(checkout, dist):
    quickstart(checkout, LD_LIBRARY_PATH=fake.FOLDER, TPAGENT_CUPTI=fake.CUPTI_13)
    assert counts(checkout / "build-release/quickstart/trace") == {"add": 100, "scale": 1}
