import click

from sctop_client.cli.frame import json_option


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", type=click.IntRange(0, 65535), help="By default 8000, or any free one if that is in use.")
@click.option("--worker/--no-worker", default=None, help="Run jobs too. By default only with the embedded database.")
@json_option
def serve(host: str, port: int | None, worker: bool | None, as_json: bool) -> None:
    """Serve the REST API and the catalogue's pages."""
    from sctop_service import serving
    from sctop_service.settings import load_settings

    serving.serve(load_settings(), host, port, worker=worker, as_json=as_json)
