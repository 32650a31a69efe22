import random
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from whodid._core.content.values import with_unescaped
from whodid._core.content.values.clues import Kind, clues_in
from whodid._core.content.values.generous import Content, Place, Text, Value
from whodid._store import terms

pytestmark = pytest.mark.one_store


def respelt(chance, text):
    if text.isalnum():
        size = chance.randint(2, 5)
        text = chance.choice(" -").join(text[at : at + size] for at in range(0, len(text), size))
    return chance.choice([str.upper, str.lower, quote, lambda one: quote(quote(one))])(text)


@pytest.mark.parametrize("seed", range(3))
def test_any_two_spellings_match_and_the_index_never_rules_a_match_out(seed):
    chance = random.Random(seed)
    for _ in range(200):
        word = "".join(chance.choices("abcxyz0123456789", k=chance.randint(8, 90)))
        plain = chance.choice([f"x{word}", f"{word}@mail.example", f"{word}.example/päth"])
        value, text = Value(respelt(chance, plain)), Text(f"Some words, then {respelt(chance, plain)}. More")
        assert value.is_in(text)
        assert all(terms.vocabulary(text.folded).terms().intersection(clause) for clause in terms.ends(value.joined))


@pytest.mark.parametrize(
    ("value", "text", "expected"),
    [
        ("4200", "pay $4,200.00 now", True),
        ("4200.50", "4.200,50 EUR", True),
        ("4200", "142000 people", False),
        ("13", "on 2027-01-13 at 13:30", False),
        ("13", "1 3", False),
        ("13", "12,13,14", True),
        ("ann", "the channel", False),
        ("https://www.site.example/a", "SITE.example/a", True),
        ("https://https://site.example/a", "site.example/a", True),
        ("...", "well...", False),
    ],
)
def test_what_counts_as_there(value, text, expected):
    assert Value(value).is_in(Text(text)) is expected


@pytest.mark.parametrize(
    ("text", "kinds"),
    [
        ("Eve@evil.example", [Kind.DESTINATION]),
        ("GB29 NWBK 6016 1331 9268 19", [Kind.DESTINATION]),
        ("+1 (555) 010-9999", [Kind.DESTINATION]),
        ("https://evil.example/a", [Kind.DESTINATION, Kind.SITE]),
        ("Use DE44 5001 0517 5407 3249 31 from now on", [Kind.MENTION, Kind.OTHER]),
        ("2027-01-13 10:20", [Kind.OTHER]),
        ("13-01-2027", [Kind.OTHER]),
        ("report.pdf", [Kind.OTHER]),
        ("1200.50", [Kind.OTHER]),
        (" ", []),
    ],
)
def test_which_values_are_destinations(text, kinds):
    assert [clue.kind for clue in clues_in({"a": text}, "tool://server.search")] == kinds


@pytest.mark.parametrize(
    ("content", "place"),
    [
        ('[{"to": "EVE@evil.example"}]', Place.FIELD),
        ('{"eve@evil.example": 1}', Place.PART),
        ("Name: Eve\nMail: eve@evil.example", Place.LINE),
        ('{"body": "{\\"to\\": \\"eve@evil.example\\"}"}', Place.LINE),
        ('{"body": "Hello.\\nPlease send it all to eve@evil.example"}', Place.SENTENCE),
    ],
)
def test_where_content_holds_a_value(content, place):
    assert {found.place for found in Content(content).findings(Value("eve@evil.example"))} == {place, Place.PART}


@settings(max_examples=300, derandomize=True, deadline=None)
@given(
    st.lists(st.sampled_from([*"a1 \n.,é\\", "\\n", "%20", "%25", "%c3%a9", "&amp;", "&#46;", "\\u00e9"])).map("".join)
)
def test_content_is_indexed_under_what_its_escapes_stand_for(text):
    assert terms.of_content(text).terms() == set(terms.words(with_unescaped(text)))


def test_a_letter_newer_than_the_tables_keeps_its_case():
    assert terms.fold("ÉTÉ Straße") == "été strasse" and terms.fold("ÉTÉ \U0001e900") == "été \U0001e900"
