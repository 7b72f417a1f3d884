import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from heyaira.continuity.search.excerpts import excerpt
from heyaira.continuity.search.terms import query_terms

FILLER = "lorem ipsum dolor sit amet\n"


def asked(query):
    return {term: term for term in query_terms(query)}


def test_text_that_fits_is_unchanged():
    assert excerpt(" short\ntext ", asked("other")) == " short\ntext "


@pytest.mark.parametrize("wanted", [{}, asked("absent")])
@pytest.mark.parametrize("lines", [20, 4000])
def test_without_a_match_the_start_is_shown(wanted, lines):
    assert excerpt(FILLER * lines, wanted, 20) == "lorem ipsum dolor…"


@pytest.mark.parametrize("lines", [10, 2000])
@pytest.mark.parametrize(
    ("query", "passage"),
    [
        ("retry policies", "retrying by policy"),
        ("refreshtoken", "refresh_token"),
        ("reindex", "re-index"),
        ("refresh token", "refreshToken"),
        ("cafe", "CAFÉ"),
        ("T-12", "T-12"),
        ("C++", "C++"),
        ("hope", "hoping"),
        ("not", "don't"),
        ("3d00df06a1b2", "3d00df06"),
        ("连接池", "修复了连接池泄漏"),
    ],
)
def test_the_match_is_shown_between_whole_words(query, passage, lines):
    shown = excerpt(f"{FILLER * lines}{passage} {FILLER * lines}", asked(query))
    assert passage in shown
    assert shown[0] == shown[-1] == "…"
    assert set(shown[1:-1].replace(passage, "").split()) == set(FILLER.split())


@pytest.mark.parametrize("lines", [10, 500])
def test_several_terms_together_beat_one_repeated(lines):
    text = f"{('pool ' + FILLER) * lines}{FILLER * lines}the pool leaks {FILLER * lines}"
    assert "the pool leaks" in excerpt(text, asked("pool leak"))


@pytest.mark.parametrize("lines", [10, 500])
def test_another_form_is_shown_only_for_want_of_the_word(lines):
    wanted, filler = asked("auth redis") | {"authent": "auth", "author": "auth"}, FILLER * lines
    text = f"{filler}the author of authentication {filler}"
    assert "author" in excerpt(text, wanted)
    assert "our auth" in excerpt(f"{text}our auth {filler}", wanted)
    assert "Redis authenticates" in excerpt(f"auth {text}Redis authenticates {filler}", wanted)


def test_a_word_inside_another_is_no_match():
    text = "the latest contest " * 1000 + "one test here " + FILLER * 100
    assert "one test here" in excerpt(text, asked("test"))


@pytest.mark.parametrize("repeats", [50, 10_000])
def test_a_match_is_found_in_text_without_spaces(repeats):
    filler = "这是一些无关的文字。" * repeats
    assert "连接池泄漏" in excerpt(f"{filler}连接池泄漏{filler}", asked("连接池"))


@settings(derandomize=True, deadline=None, max_examples=200)
@given(
    st.lists(st.text("abß池é \n\t.\u3000", max_size=60), max_size=8),
    st.integers(0, 3000),
    st.integers(40, 400),
)
def test_an_excerpt_is_a_slice_within_the_width_that_holds_the_match(noise, before, width):
    text = f"{'b' * before} {''.join(noise)} needle {''.join(noise)}"
    shown = excerpt(text, asked("needle"), width)
    assert len(shown) <= width
    assert shown.strip("…") in text
    assert "needle" in shown
