import click

from sctop_client.cli.frame import json_option


@click.command()
@json_option
def worker(as_json: bool) -> None:
    """Run a registry's jobs until stopped. Its log is JSON either way."""
    from sctop_service.lifetime import work
    from sctop_service.settings import load_settings

    work(load_settings())
