from hypothesis import given
from hypothesis import strategies as st

from heyaira.continuity.budget.sizes import present, shrink
from heyaira.continuity.text import first_within, size

PIECES = st.text('a "\\\x01é🧵', max_size=8)
TEXTS = st.builds(lambda piece, times: piece * times, PIECES, st.integers(0, 500))
FIELDS = st.dictionaries(st.sampled_from("abcde"), TEXTS | st.lists(TEXTS, max_size=4))


@given(FIELDS, st.integers(450, 9000))
def test_a_record_fits_and_what_was_cut_says_where_the_rest_is(fields, room):
    record = {"id": "T-1", "commit": "c" * 64, "version": 3} | fields
    shrunk = shrink(record, room + 100)
    assert size(shrunk) <= room + 100
    for name, value in shrunk.items():
        if value != record[name]:
            assert name in fields
            assert "rest in T-1" in (value[-1] if isinstance(value, list) else value)


def test_a_page_takes_records_in_order_until_one_does_not_fit():
    assert first_within([{"a": 1}, {"a": "long" * 9}, {"a": 2}], 20) == [{"a": 1}]


def test_only_empty_fields_are_left_out():
    assert present(a="", b=None, c=[], d=0, e="x") == {"d": 0, "e": "x"}
