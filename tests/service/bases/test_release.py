import pytest

from sctop_core.errors import ConflictError, GateError, InputError, NotFoundError
from tests.service.bases.curator import atlas

MERGE = {"merge": {"T": ["CD4+ T", "CD8 T"]}}


def failing(curator, reference):
    return [gate["gate"] for gate in curator.show(reference, "/gates") if not gate["passed"]]


def test_publish_names_each_failed_gate_and_an_override_is_shown(curator, reader):
    curator.build()
    curator.set_policy(min_f1_macro=0.95, min_type_f1=0.9)
    assert curator.set_policy(min_type_cells=31)["min_type_f1"] == 0.9
    with pytest.raises(GateError, match=r"(?s)Macro-F1 is 0\.\d+.*under 0.9 for CD4\+ T.*under 31 cells.*beta \(30\)"):
        curator.post("blood@1", "publish")
    assert curator.show("blood@1")["state"] == "draft"

    curator.post("blood@1", "publish", override="needed for a course")
    assert reader.show("blood")["override"] == "needed for a course"
    event = reader.history()[-1]
    assert (event["reason"], len(event["details"]["failures"])) == ("needed for a course", 3)

    curator.set_policy(min_type_cells=None)
    merged = curator.derive("blood@1", MERGE, publish=True, override="not needed")["version"]
    assert (merged["state"], merged["override"]) == ("published", None)


def test_later_validations_satisfy_gates_without_changing_the_digest(curator):
    digest = curator.build(recipe={"relabel": {"CD4+ T": "T", "CD8 T": "T"}})["version"]["digest"]
    curator.set_policy(require_grouped=True, require_external=True, min_f1_macro=0.9)
    assert failing(curator, "blood@1") == ["require_grouped", "require_external"]

    grouped = curator.post("blood@1", "validations", kind="cross", group_by="donor")
    assert len(grouped["metrics"]["folds"]) == 3
    with pytest.raises(InputError, match="no independent test"):
        curator.validate_on("blood@1", curator.atlas)
    independent = curator.upload(atlas(1), "other.h5ad")
    curator.validate_on("blood@1", independent)
    with pytest.raises(GateError, match="most cells had labels that are not its types"):
        curator.post("blood@1", "publish")
    curator.validate_on("blood@1", independent, label_map={"CD4+ T": "beta", "CD8 T": "T"})
    assert failing(curator, "blood@1") == ["min_f1_macro"]
    curator.validate_on("blood@1", independent, label_map={"CD4+ T": "T", "CD8 T": "T"})

    assert curator.post("blood@1", "publish")["digest"] == digest
    assert [row["dataset_name"] for row in curator.show("blood", "/validations")] == [None, *["other.h5ad"] * 3]


def test_a_type_that_validation_never_tested_fails_the_gate_on_each_type(curator):
    data = atlas()
    data.obs.loc[data.obs.cell_type == "beta", "donor"] = "donor0"
    curator.build(dataset=curator.upload(data), recipe={"group_by": "donor"})
    curator.set_policy(min_type_f1=0.1)
    with pytest.raises(GateError, match=r"for beta \(never tested\)"):
        curator.post("blood@1", "publish")


def test_trying_seeds_passes_no_gate(curator):
    own = curator.build()["version"]["f1_macro"]
    tries = [curator.post("blood@1", "validations", kind="cross", seed=seed, folds=2) for seed in range(1, 5)]
    best = max(row["metrics"]["f1_macro"] for row in tries)
    assert best > own
    curator.set_policy(min_f1_macro=best)
    assert failing(curator, "blood@1") == ["min_f1_macro"]


def test_a_drop_is_measured_on_shared_types_and_the_same_kind_of_split(curator):
    curator.build(recipe={"group_by": "donor"}, publish=True)
    curator.set_policy(max_drop=0.02)
    curator.derive("blood@1", MERGE)
    assert failing(curator, "blood@2") == []

    curator.derive("blood@2", {"settings": {"group_by": None}})
    with pytest.raises(GateError, match="same kind of validation"):
        curator.post("blood@3", "publish")
    curator.post("blood@3", "validations", kind="cross", group_by="donor")
    assert failing(curator, "blood@3") == []

    spoilt = atlas()
    spoilt.obs.loc[spoilt.obs_names[:60][spoilt.obs.cell_type[:60] == "beta"], "cell_type"] = "mast cell"
    recipe = {"group_by": "donor", "relabel": {"CD4+ T": "T", "CD8 T": "T"}}
    result = curator.build(dataset=curator.upload(spoilt), recipe=recipe, publish=True)
    assert "over the 2 shared types" in result["refusal"]


def test_an_alias_moves_only_as_expected_and_only_to_published_versions(curator):
    curator.build_many(2, publish=True)
    curator.build(recipe={"seed": 9})
    assert curator.alias(1, expect=0) == 1
    for expect in (0, 2):
        with pytest.raises(ConflictError, match="is at version 1"):
            curator.alias(2, expect=expect)
    with pytest.raises(ConflictError, match="is a draft"):
        curator.alias("latest")
    for reserved in ("latest", "published", "v3", "3", "a.b"):
        with pytest.raises(InputError, match="cannot name an alias"):
            curator.alias(1, reserved)
    assert curator.alias("published", expect=1) == curator.get("/bases/blood/aliases/prod")["version"] == 2
    assert curator.show("blood@prod")["aliases"] == ["prod"]


def test_each_rollback_goes_one_step_further_back(curator):
    curator.build_many(3, publish=True)
    for number in (1, 2, 2, 3):
        curator.alias(number)
    curator.unalias(reason="by mistake")
    with pytest.raises(NotFoundError):
        curator.show("blood@prod")
    assert [curator.roll_back() for _ in range(3)] == [3, 2, 1]
    with pytest.raises(ConflictError, match="no earlier version"):
        curator.roll_back()
    assert [event["version"] for event in curator.history(name="blood", alias="prod")] == [1, 2, 3, None, 3, 2, 1]


def test_a_withdrawn_version_serves_only_pinned_references_with_a_notice(curator, reader):
    curator.build_many(2, publish=True)
    curator.alias(2)
    with pytest.raises(ConflictError, match="Move or remove prod"):
        curator.post("blood@2", "withdraw", reason="doublets")
    curator.alias(1)
    curator.post("blood@2", "withdraw", reason="doublets")

    assert reader.show("blood")["number"] == reader.show("blood@latest")["number"] == 1
    assert reader.show("blood@2", "/files")["version"]["notice"] == "blood@2 was withdrawn: doublets"
    for revive in (curator.roll_back, lambda: curator.post("blood@2", "publish", override="please")):
        with pytest.raises(ConflictError, match="was withdrawn"):
            revive()
    curator.unalias()
    curator.post("blood@1", "withdraw", reason="superseded")
    assert reader.search() == []
    assert reader.get("/bases/blood")["version"] is None
