"""A request that changes nothing says so, and its reason is kept."""


def reasons(user):
    return [event["reason"] for event in user.history() if event["reason"]]


def test_every_reason_reaches_the_journal_once(curator):
    assert "no effect" in curator.build(reason="first", override="too early")["note"]
    assert "none was overridden" in curator.post("blood@1", "publish", override="not needed")["note"]
    assert "already published" in curator.post("blood@1", "publish", override="too late")["note"]
    curator.alias(1, reason="set")
    curator.alias(1, reason="set again")
    curator.unalias()
    assert curator.post("blood@1", "withdraw", reason="mislabelled")["note"] is None
    for _ in range(2):
        again = curator.post("blood@1", "withdraw", reason="no consent")
        curator.build(reason="second")
    assert "already withdrawn" in again["note"]
    assert (again["notice"], again["override"]) == ("blood@1 was withdrawn: mislabelled", None)
    wanted = ["first", "too early", "not needed", "too late", "set", "set again", "mislabelled", "no consent", "second"]
    assert reasons(curator) == wanted


def test_a_repeated_build_says_which_version_it_got(api, curator):
    assert curator.build(publish=True)["note"] is None
    curator.derive("blood@1", {"drop": ["beta"]}, publish=True)
    curator.post("blood@1", "withdraw", reason="mislabelled")

    job = curator.request_build()
    note = api.finish(job)["note"]
    assert all(fact in note for fact in ("made blood@1 before", "withdrawn: mislabelled", "the newer blood@2"))
    assert note in curator.http.get(f"http://registry/jobs/{job['id']}").text
