"""Check the installed package outside the checkout.

Usage: check_installs.py PYTHON...
"""

import os
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[1]
# Top-level directories that are installed inside the `geobaseline` package.
MAPPED_DIRECTORIES = ["analysis", "hits", "machine", "static", "templates", "webapp"]
USER_MODULES = ["analysis", "commands", "corpus", "hits", "machine", "webapp"]

DEMO_SCRIPT = """\
from geobaseline.cli.main import main

if __name__ == "__main__":
    main(["demo", "--no-serve"])
"""
MYPY_SCRIPT = """\
import geobaseline

version: str = geobaseline.__version__
geobaseline.score("truth.csv", "predictions.csv")
geobaseline.score("truth.csv", 42)  # type: ignore[arg-type]
"""


def run_command(*command: object, **options: object) -> str:
    """Run `command` with `subprocess` `options`, and return its standard output."""
    return subprocess.check_output([str(part) for part in command], text=True, **options)


def list_tracked_files(*directories: str) -> list[str]:
    return run_command("git", "ls-files", *directories, cwd=REPOSITORY).splitlines()


def check_wheel_contents(wheel_path: Path) -> None:
    """Exit unless the wheel at `wheel_path` holds exactly the tracked source files."""
    symlinks = {f"geobaseline/{name}" for name in MAPPED_DIRECTORIES}
    expected = set(list_tracked_files("geobaseline")) - symlinks
    expected |= {f"geobaseline/{path}" for path in list_tracked_files(*MAPPED_DIRECTORIES)}
    with zipfile.ZipFile(wheel_path) as archive:
        actual = {name for name in archive.namelist() if ".dist-info/" not in name}
    if actual != expected:
        sys.exit(
            f"The wheel lacks {sorted(expected - actual)} and adds {sorted(actual - expected)}."
        )


def install_package(python: str, requirement: object, directory: Path) -> Path:
    """Install `requirement` into a new environment in `directory`, and return its interpreter."""
    run_command(python, "-m", "venv", directory / "venv")
    interpreter = directory / "venv" / "bin" / "python"
    run_command(interpreter, "-m", "pip", "install", "--quiet", requirement)
    return interpreter


def check_demo(interpreter: Path, directory: Path) -> None:
    """Run the demo in `directory` with an empty cache, beside a user's same-named modules."""
    for name in USER_MODULES:
        (directory / f"{name}.py").write_text(f"raise RuntimeError('{name}.py was imported')\n")
    (directory / "run_demo.py").write_text(DEMO_SCRIPT)
    environment = os.environ | {"XDG_CACHE_HOME": str(directory / "cache")}
    run_command(interpreter.with_name("geobaseline"), "--version")
    run_command(interpreter, "run_demo.py", cwd=directory, env=environment)
    for name in ("index.html", "summary.json"):
        if not (directory / "demo-study" / "report" / name).is_file():
            sys.exit(f"The demo wrote no {name} in {directory}.")


def check_user_typing(interpreter: Path, directory: Path) -> None:
    """Check that mypy rejects a wrong argument in a user's script, and accepts the rest."""
    (directory / "script.py").write_text(MYPY_SCRIPT)
    options = ["--warn-unused-ignores", "--python-executable", interpreter]
    subprocess.run([sys.executable, "-m", "mypy", *options, "script.py"], cwd=directory, check=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as directory_name:
        root = Path(directory_name)
        clone = root / "clone"
        # Without symlinks, as on Windows.
        run_command("git", "clone", "--quiet", "--config=core.symlinks=false", REPOSITORY, clone)
        run_command(sys.executable, "-m", "build", "--wheel", "--outdir", root, clone)
        (wheel_path,) = root.glob("*.whl")
        check_wheel_contents(wheel_path)

        installs = [(python, wheel_path) for python in sys.argv[1:]]
        installs.append((sys.executable, f"git+{clone.as_uri()}"))
        for index, (python, requirement) in enumerate(installs):
            directory = root / f"install-{index}"
            interpreter = install_package(python, requirement, directory)
            check_demo(interpreter, directory)
            check_user_typing(interpreter, directory)
            if requirement == wheel_path:
                pip_options = ["--quiet", "--dry-run", f"{wheel_path}[models]"]
                run_command(interpreter, "-m", "pip", "install", *pip_options)
            print(f"Checked the install of {requirement} on {python}", flush=True)


if __name__ == "__main__":
    main()
