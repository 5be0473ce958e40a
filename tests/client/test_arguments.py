import shlex

import pytest

from sctop_client.cli.arguments import read_label_map
from sctop_client.edits import derive_command, parse_merges, parse_renames
from sctop_core.errors import InputError

TYPES = ["alpha", "beta", "CD4 T, memory", "CD4 T", "=1+1"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("islet=alpha, beta", {"islet": ["alpha", "beta"]}),
        ("T=CD4 T, memory,CD4 T", {"T": ["CD4 T, memory", "CD4 T"]}),
        ("a=b=alpha,=1+1", {"a=b": ["alpha", "=1+1"]}),
        ("islet=alpha,betta", {"islet": ["alpha", "betta"]}),
    ],
)
def test_merges_need_no_quoting(text, expected):
    assert parse_merges([text], TYPES) == expected


def test_an_advised_merge_reads_back_as_it_was_meant():
    types = ["a", "b", "a,b", 'say "c"; $(d)']
    for old in types[:2], types[2:]:
        words = shlex.split(derive_command("pbmc@1", {"merge": {" + ".join(old): old}}))
        assert parse_merges([words[words.index("--merge") + 1]], types) == {" + ".join(old): old}


def test_renames_need_no_quoting():
    assert parse_renames(["=1+1=two", "alpha=a=b"], TYPES) == {"=1+1": "two", "alpha": "a=b"}


@pytest.mark.parametrize(
    "content",
    [
        b'{"B, naive": "B", "doublet": null}',
        b'"B, naive",B\ndoublet,\n',
        b'\xef\xbb\xbfFrom,To,\r\n"B, naive", B,\r\n,,\r\ndoublet,,\r\n',
        b"B, naive;B\ndoublet;\n",
        "old\tnew\nB, naive\tB\ndoublet\t\n".encode("utf-16"),
        "Café's labels, 2024\n\nOld;New\nB, naive;B\ndoublet;\n".encode("cp1252"),
        b"why;New;Old\ntoo few;B;B, naive\n;;doublet\n",
    ],
)
def test_a_label_map_reads_as_people_save_it(tmp_path, content):
    (tmp_path / "map").write_bytes(content)
    assert read_label_map(str(tmp_path / "map")) == {"B, naive": "B", "doublet": None}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"a,b\na,c\n", "two ways"),
        (b"1,a,b\n", "two columns"),
        (b"from,to\nB, naive,B\nT,T\n", "two columns"),
        (b"{a: b}", "JSON"),
        (b"T cell\nB cell", "two columns"),
    ],
)
def test_an_unclear_label_map_is_refused(tmp_path, content, cause):
    (tmp_path / "map").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_label_map(str(tmp_path / "map"))
