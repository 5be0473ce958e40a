import json
import re
import stat

import httpx

from sctop_client import Registry
from sctop_service.demo import ATLAS
from tests.service.harness import Program
from tests.service.harness.programs import PATIENCE_SECONDS


def test_the_demos_data_is_small():
    assert sum(path.stat().st_size for path in ATLAS.parent.iterdir()) < 5_000_000


def test_the_demo_runs_twice_apart_from_the_users_registry_and_signs_them_in(tmp_path):
    home, log = tmp_path / "home", tmp_path / "log"
    own_stores = dict.fromkeys(["SCTOP_URL", "SCTOP_DATABASE_URL", "SCTOP_STORAGE_URL"], "refused if it is used")
    env = {"SCTOP_HOME": str(home), **own_stores}

    with Program(["sctop", "demo", "--no-serve", "--json"], log, env=env) as first:
        assert first.process.wait(PATIENCE_SECONDS * 2) == 0, log.read_text()
    outcome = json.loads(log.read_text().partition("\n")[2])
    assert outcome["version"]["split"] == "3-fold, grouped by donor"
    assert outcome["query"]["agreement"] > 0.9
    assert outcome["curated"]["n_types"] == outcome["version"]["n_types"] - 1
    with Registry(home=home / "demo") as registry:
        registry.alias("pancreas", "prod", 1)

    with (
        Program(["sctop", "demo", "--port", "0"], log, env=env, ready=lambda: "sign-in?code" in log.read_text()),
        httpx.Client(follow_redirects=True, trust_env=False, timeout=PATIENCE_SECONDS) as browser,
    ):
        catalogue = browser.get(re.search(r"http://\S+sign-in\S+", log.read_text())[0])
        assert "version 2" in catalogue.text
        result = browser.get(catalogue.url.join(re.search(r"/results/[^\"]+", catalogue.text)[0]))
        assert "baron_donor_4.h5ad" in result.raise_for_status().text
    assert "Agreement with the authors' labels" in log.read_text()

    with Registry(home=home / "demo") as registry:
        assert [version["state"] for version in registry.versions("pancreas")] == ["published"] * 2
        assert registry.basis("pancreas")["aliases"] == {"prod": 1}
        assert len(registry.show("pancreas@1")["validations"]) == 1
    assert [path.name for path in home.iterdir()] == ["demo"]
    assert stat.S_IMODE(home.stat().st_mode) == 0o700
