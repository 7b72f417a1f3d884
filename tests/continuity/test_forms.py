import pytest
from hypothesis import given
from hypothesis import strategies as st

from heyaira.continuity.search.forms import lookups
from heyaira.continuity.search.terms import query_terms, terms
from smoke.quality.forms import FORMS, UNRELATED, pairs

# Its stem changes within its first four letters.
OUT_OF_REACH = pairs("błąd/błędy")


def finds(query, text):
    asked, stored = query_terms(query), set(terms(text))
    return bool(stored & set(asked)) or any(each.forms_among(stored) for each in lookups(asked))


@pytest.mark.parametrize("language", FORMS)
def test_a_word_finds_its_other_forms(language):
    assert {pair for pair in pairs(FORMS[language]) if not finds(*pair)} <= set(OUT_OF_REACH)


@pytest.mark.parametrize(
    ("query", "text"),
    [*pairs(UNRELATED), *pairs("T-12/T-123 v1.2/v1.23 9fceb02/9fceb03")],
)
def test_what_only_looks_alike_is_not_found(query, text):
    assert not finds(query, text)


def test_the_nearest_forms_come_first():
    (lookup,) = lookups(["очереди"])
    stored = ["очередность", "очередями", "очередь", "очереди", "очень"]
    assert lookup.forms_among(stored)[:2] == ["очередь", "очередями"]


@given(st.text())
def test_any_query_can_be_looked_up(query):
    for lookup in lookups(query_terms(query)):
        assert lookup.term not in lookup.forms_among([lookup.term, *lookup.others])
