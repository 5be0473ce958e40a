"""Real registries for tests: the team's programs, servers on loopback, and a quick API in the test's own process."""

from tests.service.harness.api import Api
from tests.service.harness.programs import Program, eventually
from tests.service.harness.servers import Server, live_server

__all__ = ["Api", "Program", "Server", "eventually", "live_server"]
