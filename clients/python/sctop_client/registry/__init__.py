"""`Registry`: everything that a registry does, as methods. Each module here holds those of one subject."""

from sctop_client.registry.belongings import Belongings
from sctop_client.registry.evidence import Evidence
from sctop_client.registry.making import Making
from sctop_client.registry.release import Release
from sctop_client.registry.using import Using


class Registry(Using, Making, Evidence, Release, Belongings):
    """The server at `url` or `SCTOP_URL`; with neither, or with `home`, the embedded registry.

    Nothing is connected or started until a method needs it. Wherever a method takes data, that is a file, a folder,
    an s3:// address, an AnnData, a DataFrame or what `sctop_core.read` returns. Every refusal is an `SctopError`.
    """
