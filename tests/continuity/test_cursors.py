import pytest
from hypothesis import given
from hypothesis import strategies as st

from heyaira.continuity.budget.cursors import pack_numbers, seal, unpack_numbers, unseal
from heyaira.continuity.errors import HeyAiraError


@given(st.lists(st.text(st.sampled_from("~%7E25a连")), min_size=1))
def test_fields_come_back_as_they_went_in(fields):
    assert unseal(b"key", "list", seal(b"key", "list", fields)) == fields


@pytest.mark.parametrize(("key", "purpose"), [(b"other", "list"), (b"key", "search")])
def test_another_key_or_purpose_is_refused(key, purpose):
    with pytest.raises(HeyAiraError, match="cursor"):
        unseal(key, purpose, seal(b"key", "list", [1, 2]))


@given(st.sets(st.integers(1, 60) | st.integers(1, 10**12)))
def test_numbers_come_back_in_order(numbers):
    assert unpack_numbers(pack_numbers(numbers)) == sorted(numbers)
