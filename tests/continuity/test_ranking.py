from heyaira.continuity.search.ranking import rarity, weights
from heyaira.continuity.search.terms import query_terms


def ranked(query, records):
    indexed = [weights(title, body) for title, body in records]

    def score(number):
        return sum(
            rarity(sum(term in other for other in indexed), len(indexed))
            * indexed[number].get(term, 0)
            for term in query_terms(query)
        )

    return sorted(range(len(records)), key=score, reverse=True)


def test_a_question_finds_the_record_with_its_rare_word():
    records = [("Storage", "Rather slow"), ("Builds", "Rather big"), ("Store", "Picked Postgres")]
    assert ranked("why postgres rather than sqlite?", records)[0] == 2


def test_an_exact_identifier_outranks_its_scattered_words():
    records = [("Note", "Refresh the page, get a token"), ("Note", "Rotate the refreshToken daily")]
    assert ranked("refresh_token", records) == [1, 0]


def test_a_title_match_beats_any_body_match_however_long_the_record():
    in_title = weights("pool " + "word " * 99, "filler " * 14_000)["pool"]
    assert in_title > weights("Note", "pool " * 14_000)["pool"]


def test_repeats_count_less_and_less():
    one, two, three = (weights("", "pool " * n + "x " * (50 - n))["pool"] for n in (1, 2, 3))
    assert two - one > three - two > 0


def test_length_counts_against_a_match_relative_to_the_typical_length():
    long_body = "pool " + "word " * 500
    assert weights("", "pool")["pool"] > weights("", long_body)["pool"]
    assert weights("", long_body, 500)["pool"] > weights("", long_body)["pool"]


def test_weights_stay_within_a_byte():
    found = weights("pool " * 100, "pool " * 200_000 + "rare")
    assert found["rare"] == 1
    assert 240 < found["pool"] <= 255
    assert weights("", "") == {}


def test_rarity_falls_as_more_records_match_and_stays_positive():
    assert rarity(1, 1000) == 65
    assert rarity(1, 1000) > rarity(30, 1000) > rarity(500, 1000) > rarity(1000, 1000) == 1
    assert rarity(5, 0) == 1
