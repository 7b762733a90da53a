"""The `serve` and `sign-in` commands, for the worker pages and the researcher's console."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from geobaseline.cli.terminal import open_study, study_directory_argument

if TYPE_CHECKING:
    from geobaseline.study import Study

# Files that operating systems create. A directory with only these counts as empty.
SYSTEM_FILE_NAMES = {".DS_Store", "Thumbs.db", "desktop.ini", "lost+found"}

port_option = click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8000,
    show_default=True,
    help="The port to listen on. 0 selects a free port.",
)


@click.command()
@study_directory_argument
@port_option
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
def serve(study_directory: Path, host: str, port: int) -> None:
    """Serve the worker pages and the researcher's console until Ctrl+C is pressed.

    If DIR is new or empty, a study is created in it, which you can then set up in the console.
    """
    from geobaseline.study import Study

    if _is_unused_directory(study_directory):
        Study.create(study_directory).close()
        click.echo(f"Made a new study in {study_directory.absolute()}")
    study = open_study(study_directory)
    run_server(study, host, port, lambda base_url: _print_sign_in_urls(study, base_url))


@click.command("sign-in")
@study_directory_argument
@click.option(
    "--port",
    type=click.IntRange(1, 65535),
    default=8000,
    show_default=True,
    help="The port that the server listens on.",
)
def sign_in(study_directory: Path, port: int) -> None:
    """Print a sign-in link for the console of the study's running server."""
    _print_sign_in_urls(open_study(study_directory), f"http://127.0.0.1:{port}")


def run_server(
    study: Study, host: str, port: int, on_listening: Callable[[str], None] = lambda base_url: None
) -> None:
    """Serve `study` on `host` and `port` until interrupted.

    `on_listening` is called with the server's base URL once the socket is bound.
    """
    from geobaseline.media_store import publish_media
    from geobaseline.webapp.factory import create_app
    from geobaseline.webapp.server import Server
    from geobaseline.webapp.worker.map_search import preload_search

    publish_media(study)
    server = Server(create_app(study), host, port)
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)  # Browsers reject wildcards.
    base_url = f"http://{f'[{host}]' if ':' in host else host}:{server.effective_port}"
    click.echo(f"Serving {study.folder} at {base_url}")
    on_listening(base_url)
    preload_search()
    server.run()


def _is_unused_directory(directory: Path) -> bool:
    """Return whether `directory` is empty, or is missing but has an existing parent.

    A mistyped path usually contains other files or lacks its parent, and must not become a study.
    """
    if not directory.exists():
        return directory.absolute().parent.is_dir()
    return directory.is_dir() and all(
        file.name in SYSTEM_FILE_NAMES for file in directory.iterdir()
    )


def _print_sign_in_urls(study: Study, base_url: str) -> None:
    """Print the console sign-in URL of `study` at `base_url`, and at its public URL if set."""
    from geobaseline.study import SECRET_FILE
    from geobaseline.webapp.console import build_sign_in_url

    click.echo(f"Sign in to the console: {build_sign_in_url(study, base_url)}")
    if public_url := study.settings.server.public_url:
        click.echo(f"From another computer:  {build_sign_in_url(study, public_url)}")
    click.echo(f"A link lasts an hour. After that, use the secret in {study.folder / SECRET_FILE}")
