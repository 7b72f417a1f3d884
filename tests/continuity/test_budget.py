import pytest
from hypothesis import given
from hypothesis import strategies as st

from heyaira.continuity.budget.cards import Card, cost, cut, fill
from heyaira.continuity.budget.pages import Item, fill_page, read_whole
from heyaira.continuity.errors import HeyAiraError
from tests.prose import budgets, mixed_text

texts = st.one_of(st.text(min_size=1), st.randoms().map(lambda chance: mixed_text(chance, 3000)))


def card(text, group="", **more):
    return Card(
        section="memory",
        fields={"text": text},
        cuttable=["text"],
        whole_in="M-1",
        group=group,
        **more,
    )


def item(text):
    return Item("M-1", "note", text, "2027-01-02T00:00:00.000Z")


@given(texts, st.integers(20, 500))
def test_a_cut_text_fits_and_says_where_the_rest_is(text, tokens):
    shown = cut(text, tokens, "M-7")
    assert shown == text or (shown.endswith("rest in M-7]") and cost(shown) <= tokens)


@given(st.lists(texts, max_size=30), budgets)
def test_cards_never_exceed_the_budget(all_texts, budget):
    result = fill({"memory": []}, [card(text) for text in all_texts], {}, budget, lambda _: "next")
    assert cost(result) <= result["selected_tokens"] <= budget
    assert bool(result["memory"]) == bool(all_texts)


def test_a_long_text_waits_for_the_others_and_then_takes_what_is_left():
    cards = [card("long story " * 5000), *(card(f"short {n}") for n in range(10))]
    result = fill({"memory": []}, cards, {}, 1000, lambda _: None)
    assert [each["text"] for each in result["memory"][1:]] == [f"short {n}" for n in range(10)]
    assert len(result["memory"][0]["text"]) > 3400


def test_a_large_group_leaves_room_for_a_later_one_and_coverage_counts_what_is_missing():
    many = [card(f"decision number {n}", "decision", covers=["decisions"]) for n in range(500)]
    cards = [*many, card("a task", "task")]
    result = fill({"memory": []}, cards, {"decisions": 500}, 600, lambda _: "", {"decision": 0.3})
    assert result["memory"][-1] == {"text": "a task"}
    assert result["coverage"]["decisions"] == {"shown": len(result["memory"]) - 1, "total": 500}


@given(st.lists(texts, min_size=1, max_size=30), budgets)
def test_a_page_fits_and_advances(all_texts, budget):
    page = fill_page({}, [item(text) for text in all_texts], {}, budget, str, {"cach": "cach"})
    assert cost(page) <= page["selected_tokens"] <= budget
    assert int(page["next_cursor"]) == len(page["items"]) >= 1


@given(texts, budgets)
def test_the_parts_of_an_item_join_to_its_text(text, budget):
    parts, place = [], ""
    while place is not None:
        page = read_whole({}, item(text), place, {}, budget, str)
        assert page["selected_tokens"] <= budget
        parts.append(page["items"][0]["text"])
        place = page["next_cursor"]
    assert "".join(parts) == text
    assert all(parts)


def test_an_item_that_changed_between_parts_is_refused():
    place = read_whole({}, item("before " * 900), "", {}, 300, str)["next_cursor"]
    with pytest.raises(HeyAiraError, match="changed"):
        read_whole({}, item("after " * 900), place, {}, 300, str)
