"""Any order of operations, checked against a model of the rules that is a few dictionaries."""

from contextlib import contextmanager
from itertools import count

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from sctop_core.errors import ConflictError, NotFoundError

CONTENT = ("digest", "recipe", "metrics", "provenance", "types", "parent", "reason", "created_at")
EXAMPLES = settings(
    max_examples=5,
    stateful_step_count=25,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
aliases = st.sampled_from(["prod", "staging"])
seeds = picks = st.integers(0, 3)


@contextmanager
def refused_unless(allowed):
    if allowed:
        yield
    else:
        with pytest.raises((ConflictError, NotFoundError)):
            yield


class LifeCycle(RuleBasedStateMachine):
    def __init__(self, curator, name):
        super().__init__()
        self.curator, self.name = curator, name
        self.numbers, self.states, self.contents, self.aliases = {}, {}, {}, {}
        self.earlier = {"prod": [], "staging": []}
        self.journal = []

    def pick(self, pick):
        number = pick % len(self.states) + 1
        return number, f"{self.name}@{number}"

    def made(self, seed, result):
        assert result["created"] == (seed not in self.numbers)
        number = self.numbers.setdefault(seed, len(self.numbers) + 1)
        assert result["version"]["number"] == number
        self.states.setdefault(number, "draft")

    @initialize()
    def first_release(self):
        self.build(0)
        self.publish(0)

    @rule(seed=seeds)
    def build(self, seed):
        self.made(seed, self.curator.build(self.name, recipe={"seed": seed}))

    @rule(pick=picks, seed=seeds)
    def derive_and_publish(self, pick, seed):
        self.made(seed, self.curator.derive(self.pick(pick)[1], {"settings": {"seed": seed}}, publish=True))
        if self.states[self.numbers[seed]] == "draft":
            self.states[self.numbers[seed]] = "published"

    @rule(pick=picks)
    def validate(self, pick):
        self.curator.post(self.pick(pick)[1], "validations", kind="cross", folds=2)

    @rule(pick=picks)
    def publish(self, pick):
        number, reference = self.pick(pick)
        with refused_unless(self.states[number] != "withdrawn"):
            self.curator.post(reference, "publish")
            self.states[number] = "published"

    @rule(pick=picks)
    def withdraw(self, pick):
        number, reference = self.pick(pick)
        with refused_unless(number not in self.aliases.values()):
            self.curator.post(reference, "withdraw", reason="no longer wanted")
            self.states[number] = "withdrawn"

    @rule(alias=aliases, pick=picks)
    def move(self, alias, pick):
        number, _ = self.pick(pick)
        with refused_unless(self.states[number] == "published"):
            self.curator.alias(number, alias, self.name, expect=self.aliases.get(alias, 0))
            if self.aliases.get(alias, number) != number:
                self.earlier[alias].append(self.aliases[alias])
            self.aliases[alias] = number

    @rule(alias=aliases)
    def remove(self, alias):
        with refused_unless(alias in self.aliases):
            self.curator.unalias(alias, self.name)
            self.earlier[alias].append(self.aliases.pop(alias))

    @rule(alias=aliases)
    def roll_back(self, alias):
        earlier = self.earlier[alias]
        with refused_unless(earlier and self.states[earlier[-1]] == "published"):
            self.curator.roll_back(alias, self.name)
            self.aliases[alias] = earlier.pop()

    @invariant()
    def content_never_changes(self):
        for number, state in self.states.items():
            version = self.curator.show(f"{self.name}@{number}")
            content = [version[field] for field in CONTENT]
            assert (version["state"], content) == (state, self.contents.setdefault(number, content))

    @invariant()
    def no_alias_dangles(self):
        assert self.curator.get(f"/bases/{self.name}")["aliases"] == self.aliases
        assert all(self.states[number] == "published" for number in self.aliases.values())

    @invariant()
    def the_journal_only_grows(self):
        before, self.journal = self.journal, self.curator.history(name=self.name)
        assert self.journal[: len(before)] == before

    def teardown(self):
        for number in self.states:
            self.curator.post(f"{self.name}@{number}", "verify")


def test_no_order_of_operations_changes_content_or_leaves_an_alias_dangling(curator):
    names = (f"basis{number}" for number in count())
    run_state_machine_as_test(lambda: LifeCycle(curator, next(names)), settings=EXAMPLES)
